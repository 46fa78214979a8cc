// Alone in its file, so that a new version rebuilds only this.

#include "proto/control/endpoint.hpp"

const char* gp::version() { return GPUPOOL_VERSION; }
