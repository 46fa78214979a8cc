/* Shows that the header is C, and is enough. */

#include <gpupool/gpupool.h>

/* Doubles four numbers in place. NOLINTNEXTLINE(misc-use-internal-linkage): api_test.cpp calls it */
gpupool_status double_in_c(const char* socket, const char* backend, float* values) {
  const int64_t shape[] = {4};
  gpupool_options options = GPUPOOL_DEFAULT_OPTIONS;
  gpupool_client* client = NULL;
  gpupool_array* array = NULL;
  options.socket = socket;
  options.backend = backend;
  gpupool_status status = gpupool_connect(&options, &client);
  if (status == GPUPOOL_OK) status = gpupool_empty(client, GPUPOOL_FLOAT32, 1, shape, &array);
  gpupool_client_free(client); /* the array keeps the connection */
  if (status == GPUPOOL_OK) status = gpupool_upload(array, values, 4 * sizeof *values);
  if (status == GPUPOOL_OK) {
    const gpupool_operand inputs[] = {{.array = array}, {.scalar = {GPUPOOL_INT64, 1, {.integer = 2}}}};
    status = gpupool_apply_into("multiply", 2, inputs, array);
  }
  if (status == GPUPOOL_OK) status = gpupool_download(array, values, 4 * sizeof *values);
  gpupool_array_free(array);
  return status;
}
