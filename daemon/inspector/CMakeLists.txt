# It loads models only on the CPU, so one program serves both backends.
gpupool_program(gpupool-inspector-cpu HELPER
                SOURCES analysis.cpp chain.cpp find_runtime.cpp fuse_attention.cpp fuse_convolutions.cpp
                        fuse_linear_layers.cpp fusion.cpp graph_editor.cpp image_builder.cpp main.cpp
                        shape_inference.cpp
                LINK gp_answering gp_onnx gp_python_packages)
