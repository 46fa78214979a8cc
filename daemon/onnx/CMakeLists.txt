# ONNX Runtime is loaded at first use, so the build needs nothing of it.
gpupool_protobuf(gp_onnx_pb daemon/onnx/onnx)
gpupool_protobuf(gp_fused_layer_pb daemon/onnx/fused_layer)
gpupool_library(gp_onnx SOURCES fused_operator.cpp runtime.cpp session.cpp values.cpp
                LINK gp_endpoint gp_fused_layer_pb gp_link_pb gp_onnx_pb)
