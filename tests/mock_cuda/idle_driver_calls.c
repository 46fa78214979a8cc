/* The driver's calls that the worker needs to find, and that the mock does not support. They ignore their arguments, so
 * they are defined without NVIDIA's headers, under the names that those headers give them. */

#define IS_NOT_SUPPORTED(name) \
  int name(void) { return 801; }

IS_NOT_SUPPORTED(cuCtxGetStreamPriorityRange)
IS_NOT_SUPPORTED(cuCtxSetLimit)
IS_NOT_SUPPORTED(cuGraphAddChildGraphNode)
IS_NOT_SUPPORTED(cuGraphAddDependencies_v2)
IS_NOT_SUPPORTED(cuGraphAddKernelNode_v2)
IS_NOT_SUPPORTED(cuGraphCreate)
IS_NOT_SUPPORTED(cuGraphDestroy)
IS_NOT_SUPPORTED(cuGraphDestroyNode)
IS_NOT_SUPPORTED(cuGraphExecChildGraphNodeSetParams)
IS_NOT_SUPPORTED(cuGraphExecDestroy)
IS_NOT_SUPPORTED(cuGraphExecKernelNodeSetParams_v2)
IS_NOT_SUPPORTED(cuGraphGetNodes)
IS_NOT_SUPPORTED(cuGraphInstantiateWithFlags)
IS_NOT_SUPPORTED(cuGraphLaunch)
IS_NOT_SUPPORTED(cuGraphMemcpyNodeGetParams)
IS_NOT_SUPPORTED(cuGraphMemcpyNodeSetParams)
IS_NOT_SUPPORTED(cuGraphMemsetNodeGetParams)
IS_NOT_SUPPORTED(cuGraphNodeGetDependencies_v2)
IS_NOT_SUPPORTED(cuGraphNodeGetDependentNodes_v2)
IS_NOT_SUPPORTED(cuGraphNodeGetType)
IS_NOT_SUPPORTED(cuPointerGetAttribute)
IS_NOT_SUPPORTED(cuStreamBeginCapture_v2)
IS_NOT_SUPPORTED(cuStreamCreateWithPriority)
IS_NOT_SUPPORTED(cuStreamEndCapture)
