/* gpupool's C API: arrays on a GPU, for a process that never loads CUDA.
 *
 * Every function is thread-safe. One that returns a status sets its outputs only on GPUPOOL_OK; otherwise
 * gpupool_last_error() has the message. Each *_free takes NULL, never blocks, and may be called while jobs still
 * use the object.
 *
 * Jobs are asynchronous, and run in the order submitted. Shapes and dtypes are checked, and memory is reserved, at
 * once: a call that gives GPUPOOL_OUT_OF_MEMORY has changed no array. What fails later poisons the job's outputs, and
 * is returned by a wait on them or on anything computed from them. */
#ifndef GPUPOOL_GPUPOOL_H_
#define GPUPOOL_GPUPOOL_H_

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C */
#include <stddef.h>
#include <stdint.h>

#ifndef GPUPOOL_API
#if !defined(_WIN32)
#define GPUPOOL_API __attribute__((visibility("default")))
#elif defined(GPUPOOL_BUILDING)
#define GPUPOOL_API __declspec(dllexport)
#else
#define GPUPOOL_API __declspec(dllimport)
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The enumerations are passed as integers, so that any value is safe to pass. */
typedef int32_t gpupool_status;
enum {
  GPUPOOL_OK,
  GPUPOOL_INVALID_VALUE, /* a shape, size or null pointer */
  GPUPOOL_INVALID_TYPE,  /* a dtype, or a kernel's argument */
  GPUPOOL_INVALID_INDEX,
  GPUPOOL_INVALID_AXIS,
  GPUPOOL_OVERFLOW, /* a scalar does not fit its dtype */
  GPUPOOL_UNSUPPORTED,
  GPUPOOL_OUT_OF_MEMORY,
  GPUPOOL_COMPILE_ERROR,
  GPUPOOL_KERNEL_FAULT,
  GPUPOOL_JOB_TIMEOUT, /* the job ran past the daemon's deadline */
  GPUPOOL_DEVICE_LOST,
  GPUPOOL_DAEMON_UNAVAILABLE,
  GPUPOOL_STALE_HANDLE,
  GPUPOOL_TIMEOUT, /* a wait ran out of time; the job goes on */
  GPUPOOL_INTERRUPTED,
  GPUPOOL_INTERNAL_ERROR,
  GPUPOOL_LINALG_ERROR /* a matrix is not square, is singular, is not positive definite, or did not converge */
};

typedef int32_t gpupool_dtype;
enum {
  GPUPOOL_BOOL,
  GPUPOOL_INT8,
  GPUPOOL_INT16,
  GPUPOOL_INT32,
  GPUPOOL_INT64,
  GPUPOOL_UINT8,
  GPUPOOL_UINT16,
  GPUPOOL_UINT32,
  GPUPOOL_UINT64,
  GPUPOOL_FLOAT16,
  GPUPOOL_FLOAT32,
  GPUPOOL_FLOAT64,
  GPUPOOL_COMPLEX64,
  GPUPOOL_COMPLEX128,
  GPUPOOL_BFLOAT16 /* goes wherever float16 does. NumPy lacks it, and so do gpupool's arrays in Python */
};

/* Where a dtype is optional, this asks for the one that NumPy would choose. */
#define GPUPOOL_DEFAULT_DTYPE (-1)

#define GPUPOOL_MAX_RANK 32

typedef struct gpupool_client gpupool_client;
typedef struct gpupool_array gpupool_array;
typedef struct gpupool_host gpupool_host;
typedef struct gpupool_future gpupool_future;
typedef struct gpupool_kernel gpupool_kernel;
typedef struct gpupool_model gpupool_model;

GPUPOOL_API const char* gpupool_version(void);
/* The message of this thread's last failure. Valid until the thread's next failure. */
GPUPOOL_API const char* gpupool_last_error(void);
/* NumPy's name for the dtype, or NULL if `dtype` is not valid. */
GPUPOOL_API const char* gpupool_dtype_name(gpupool_dtype dtype);
/* The size of one element, or 0 if `dtype` is not valid. */
GPUPOOL_API size_t gpupool_dtype_bytes(gpupool_dtype dtype);

/* ---- Clients. Wherever a function takes a client, NULL means the process's default client, which connects on first
 * use. A client connects again by itself after a fork or the daemon's death. After the daemon's death, the client's
 * older arrays are stale. After a fork, the child's first use of an array waits, and gives the array its values as of
 * the fork if the parent still holds that array. */

typedef struct gpupool_options {
  size_t struct_bytes;
  const char* socket;  /* NULL: GPUPOOL_SOCKET, else the user's own daemon */
  const char* backend; /* "auto", "cuda" or "cpu"; NULL: GPUPOOL_BACKEND, else "auto" */
  int32_t autostart;   /* start a daemon if none answers; -1: unless GPUPOOL_AUTOSTART is 0 */
  int32_t spin_us;     /* how long a wait spins before it sleeps; -1: as the daemon advises */
  uint32_t device;     /* GPUPOOL_ANY_DEVICE: the least loaded */
} gpupool_options;
#define GPUPOOL_ANY_DEVICE UINT32_MAX
#define GPUPOOL_DEFAULT_OPTIONS {sizeof(gpupool_options), NULL, NULL, -1, -1, GPUPOOL_ANY_DEVICE}

GPUPOOL_API gpupool_status gpupool_connect(const gpupool_options* options, gpupool_client** client);
/* The connection lasts until its arrays, futures, kernels and host memory have been freed too. */
GPUPOOL_API void gpupool_client_free(gpupool_client* client);
/* "cuda" or "cpu"; the string is static. */
GPUPOOL_API gpupool_status gpupool_backend(gpupool_client* client, const char** name);
/* Gives the current device and the number of devices. A process numbers from 0 those of the daemon's devices that its
 * CUDA_VISIBLE_DEVICES allows. Either pointer may be NULL. */
GPUPOOL_API gpupool_status gpupool_devices(gpupool_client* client, uint32_t* current, uint32_t* count);
/* Makes a device the default client's current one for the calling thread, and returns the thread's previous choice. A
 * thread starts with GPUPOOL_ANY_DEVICE, which means the process's own device. If the chosen device does not exist, the
 * next use of it fails. */
GPUPOOL_API uint32_t gpupool_use_device(uint32_t device);
/* What `gpupool status --json` prints. */
GPUPOOL_API gpupool_status gpupool_status_json(gpupool_client* client, char** json);
GPUPOOL_API void gpupool_string_free(char* string);
/* Waits for the client's jobs, and returns the device memory that the client no longer uses to the driver. The daemon
 * also does this by itself after a few seconds. */
GPUPOOL_API gpupool_status gpupool_trim(gpupool_client* client);
/* Limits the bytes in the client's arrays on the current device; 0 lifts the limit. A call whose new array or workspace
 * would exceed it fails with GPUPOOL_OUT_OF_MEMORY. The limit still holds after a fork or a new connection. */
GPUPOOL_API gpupool_status gpupool_set_memory_limit(gpupool_client* client, uint64_t bytes);
GPUPOOL_API gpupool_status gpupool_get_memory_limit(gpupool_client* client, uint64_t* bytes);

/* While clients compete for the device, normal, realtime and batch clients get shares in the ratio 8 : 64 : 1. A
 * realtime client's jobs also go first. */
typedef int32_t gpupool_priority;
enum { GPUPOOL_PRIORITY_NORMAL, GPUPOOL_PRIORITY_REALTIME, GPUPOOL_PRIORITY_BATCH };
/* Sets the priority of the client's later jobs. The priority still holds after a fork or a new connection. */
GPUPOOL_API gpupool_status gpupool_set_priority(gpupool_client* client, gpupool_priority priority);
GPUPOOL_API gpupool_priority gpupool_get_priority(gpupool_client* client);

/* Hooks for a language's run time. Set them once, before other calls. No hook is called with a lock held. */
typedef struct gpupool_hooks {
  void* (*begin_wait)(void); /* before anything that may take long */
  void (*end_wait)(void* from_begin_wait);
  int (*interrupted)(void);         /* polled after end_wait; nonzero ends the call with GPUPOOL_INTERRUPTED */
  int (*warn)(const char* message); /* in place of stderr; nonzero ends the call in the same way */
} gpupool_hooks;
GPUPOOL_API void gpupool_set_hooks(const gpupool_hooks* hooks);

/* ---- Arrays. Each is a strided view of a buffer on the device, which lasts as long as any view of it. */

typedef struct gpupool_layout {
  gpupool_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides_bytes; /* may be zero or negative */
  int64_t offset_bytes;         /* of the first element, in the buffer */
} gpupool_layout;

/* Makes a row-major array with unspecified contents. */
GPUPOOL_API gpupool_status gpupool_empty(gpupool_client* client, gpupool_dtype dtype, size_t rank, const int64_t* shape,
                                         gpupool_array** array);
GPUPOOL_API void gpupool_array_free(gpupool_array* array);
/* The layout's pointers last as long as `array`. If `array` is NULL, the layout is all zeros. */
GPUPOOL_API gpupool_layout gpupool_array_layout(const gpupool_array* array);
/* Nonzero if the array is row-major, with no gaps. */
GPUPOOL_API int gpupool_is_contiguous(const gpupool_array* array);
/* Nonzero if `a` and `b` are views of one buffer. */
GPUPOOL_API int gpupool_same_buffer(const gpupool_array* a, const gpupool_array* b);

/* The array's device. A job runs on the device of its arrays, which must all be on the same one. */
GPUPOOL_API uint32_t gpupool_array_device(const gpupool_array* array);
/* Makes a row-major copy on the client's current device. A copy from another device or client passes through the host,
 * and the call waits for it. */
GPUPOOL_API gpupool_status gpupool_copy_to(gpupool_client* client, const gpupool_array* array, gpupool_array** copy);

/* Makes any view of the same buffer. The view must be aligned, and lie inside the buffer. */
GPUPOOL_API gpupool_status gpupool_view(const gpupool_array* array, const gpupool_layout* layout, gpupool_array** view);
/* `count` elements from `start`, `step` apart. Negative axes count from the end, here and below. */
GPUPOOL_API gpupool_status gpupool_slice(const gpupool_array* array, int64_t axis, int64_t start, int64_t count,
                                         int64_t step, gpupool_array** view);
/* Permutes the axes. If `axes` is NULL, their order is reversed. */
GPUPOOL_API gpupool_status gpupool_transpose(const gpupool_array* array, size_t rank, const int64_t* axes,
                                             gpupool_array** view);
GPUPOOL_API gpupool_status gpupool_broadcast(const gpupool_array* array, size_t rank, const int64_t* shape,
                                             gpupool_array** view);
/* A view where strides allow, else a copy. One length may be -1. */
GPUPOOL_API gpupool_status gpupool_reshape(const gpupool_array* array, size_t rank, const int64_t* shape,
                                           gpupool_array** result);

/* ---- Waiting. */

/* Makes a future that completes when all earlier jobs have. A wait on it gives the failure of `array`. */
GPUPOOL_API gpupool_status gpupool_array_future(const gpupool_array* array, gpupool_future** future);
/* Like gpupool_array_future, but a wait gives the client's oldest failure that no wait has given yet. */
GPUPOOL_API gpupool_status gpupool_client_future(gpupool_client* client, gpupool_future** future);
/* A negative timeout means no limit. A future may be waited for more than once. */
GPUPOOL_API gpupool_status gpupool_future_wait(const gpupool_future* future, double timeout_seconds);
GPUPOOL_API void gpupool_future_free(gpupool_future* future);

/* ---- Transfers. The host's side is row-major and `bytes` must be the array's size. */

/* The source may be overwritten on return. */
GPUPOOL_API gpupool_status gpupool_upload(const gpupool_array* to, const void* from, size_t bytes);
/* Waits until the values have arrived. */
GPUPOOL_API gpupool_status gpupool_download(const gpupool_array* from, void* to, size_t bytes);
/* Like gpupool_download for `count` arrays, but quicker than downloading them one by one. */
GPUPOOL_API gpupool_status gpupool_download_all(size_t count, const gpupool_array* const* from, void* const* to,
                                                const size_t* bytes);

/* Allocates pinned memory, which the device reaches directly, so that transfers make no copy of it on the host. A
 * forked child gets a private snapshot. The memory stays valid if the daemon dies. */
GPUPOOL_API gpupool_status gpupool_host_alloc(gpupool_client* client, size_t bytes, gpupool_host** host);
/* Like gpupool_host_alloc, for a result that is downloaded into the memory once. A fork does not copy such memory, but
 * turns it into ordinary memory, which gpupool_upload_async and gpupool_download_async do not take. */
GPUPOOL_API gpupool_status gpupool_result_alloc(gpupool_client* client, size_t bytes, gpupool_host** host);
GPUPOOL_API void* gpupool_host_data(const gpupool_host* host);
GPUPOOL_API void gpupool_host_free(gpupool_host* host);
/* These two do not wait. Leave the transferred part of the host memory alone until the future completes. */
GPUPOOL_API gpupool_status gpupool_upload_async(const gpupool_array* to, const gpupool_host* from, size_t offset_bytes,
                                                gpupool_future** future);
GPUPOOL_API gpupool_status gpupool_download_async(const gpupool_array* from, const gpupool_host* to,
                                                  size_t offset_bytes, gpupool_future** future);
/* Like the two _async calls, for memory that may or may not lie in a gpupool_host. If it does not, these act as
 * gpupool_upload and gpupool_download. Leave the upload's `from` alone until a later future completes. A failure of the
 * download is also given by gpupool_client_future. */
GPUPOOL_API gpupool_status gpupool_start_upload(const gpupool_array* to, const void* from, size_t bytes);
GPUPOOL_API gpupool_status gpupool_start_download(const gpupool_array* from, void* to, size_t bytes,
                                                  gpupool_future** future);

/* ---- Passing arrays between processes of one daemon. A token stands for an array, which stays on the device. Pass the
 * token's first `size` bytes by any means. A token cannot be guessed. It keeps the array, on the device or on disk,
 * while the process that made it or a relative of that process runs, and at least until the daemon's --handle-timeout.
 * Whoever opens a token sees all the jobs that its maker had submitted before making it. */

#define GPUPOOL_MAX_TOKEN_BYTES 576
typedef struct gpupool_token {
  size_t size; /* 64, and 16 for each axis */
  unsigned char bytes[GPUPOOL_MAX_TOKEN_BYTES];
} gpupool_token;

/* Makes a token for the array's values as they are now, which can be opened once. Neither side sees what the other
 * writes later. */
GPUPOOL_API gpupool_status gpupool_send(const gpupool_array* array, gpupool_token* token);
/* Makes a token for the array's own memory, and so for the whole of its buffer. The token can be opened any number of
 * times, and opening it again gives a view of the same buffer. Later jobs of different processes are not ordered. */
GPUPOOL_API gpupool_status gpupool_share(const gpupool_array* array, gpupool_token* token);
/* Like gpupool_share, for one reader among several. `token` opens the memory but does not keep it. `keeper` cannot be
 * opened, and keeps the memory until the reader releases it, whatever becomes of other tokens. */
GPUPOOL_API gpupool_status gpupool_lend(const gpupool_array* array, gpupool_token* token, gpupool_token* keeper);
/* For a token from gpupool_share, the call waits, and gives GPUPOOL_STALE_HANDLE or the array's failure. For a token
 * from gpupool_send, it does not wait, and those errors poison the array instead. But a sent array that is on another
 * device is copied to the current one. */
GPUPOOL_API gpupool_status gpupool_open(gpupool_client* client, const void* bytes, size_t size, gpupool_array** array);
/* Stops this token, and all others for the same memory, from keeping that memory. Open arrays still keep it. */
GPUPOOL_API gpupool_status gpupool_release(gpupool_client* client, const void* bytes, size_t size);

/* An array's memory, exported for a process that loads CUDA itself. Exporting waits, and shares the buffer as
 * gpupool_share does. On Windows the descriptor is a HANDLE. */
typedef struct gpupool_memory {
  int64_t descriptor;    /* the caller's to close: for cuMemImportFromShareableHandle, or on the CPU backend for mmap */
  uint64_t bytes;        /* of that allocation */
  uint64_t offset_bytes; /* of the array's first element there. Touch only the array, and only while holding it */
} gpupool_memory;
GPUPOOL_API gpupool_status gpupool_export(const gpupool_array* array, gpupool_memory* memory);

/* ---- Elementwise jobs, with NumPy's broadcasting, promotion and handling of overlap. */

typedef struct gpupool_scalar {
  gpupool_dtype dtype;
  int32_t weak; /* as a Python number: only its kind counts in promotion */
  union {
    int64_t integer;           /* bool and signed dtypes */
    uint64_t unsigned_integer; /* unsigned dtypes */
    double parts[2];           /* the others: real, imaginary */
  } value;
} gpupool_scalar;

typedef struct gpupool_operand {
  const gpupool_array* array; /* NULL if the operand is the scalar */
  gpupool_scalar scalar;
} gpupool_operand;

/* `function` is NumPy's name for the function, such as "add"; or "erf", "erfc", "lgamma", "rsqrt", "sigmoid", "silu",
 * "gelu", "hardsigmoid" or "hardswish", as in PyTorch; or "multiply_add", which is a * b + c. At least one input is an
 * array. An integer power waits if its exponent is an array of a signed dtype, to check the exponent. */
GPUPOOL_API gpupool_status gpupool_apply(const char* function, size_t count, const gpupool_operand* inputs,
                                         gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_apply_into(const char* function, size_t count, const gpupool_operand* inputs,
                                              const gpupool_array* out);
/* The dtype of a function's result: the one that it computes in, the real counterpart of that, or always bool. */
typedef int32_t gpupool_gives;
enum { GPUPOOL_GIVES_SAME, GPUPOOL_GIVES_REAL, GPUPOOL_GIVES_BOOL };
GPUPOOL_API gpupool_status gpupool_function_gives(const char* function, gpupool_gives* gives);

/* Copies or fills, casting as needed. */
GPUPOOL_API gpupool_status gpupool_assign(const gpupool_array* to, const gpupool_operand* from);
/* A new row-major array. */
GPUPOOL_API gpupool_status gpupool_cast(const gpupool_array* array, gpupool_dtype dtype, gpupool_array** result);

/* ---- Indexing, by NumPy's rules. */

/* An item of a key. */
typedef struct gpupool_index {
  int32_t kind;
  int64_t start, stop, step;
  const gpupool_array* array;
} gpupool_index;
enum {
  GPUPOOL_INTEGER, /* at `start` */
  GPUPOOL_SLICE,   /* as Python's. For an open end, give INT64_MIN or INT64_MAX */
  GPUPOOL_NEW_AXIS,
  GPUPOOL_ELLIPSIS,
  GPUPOOL_ARRAY,        /* of integers or bools. The call checks integers, or waits to count true bools */
  GPUPOOL_BOUNDED_ARRAY /* of integers known to lie from `start` to `stop` inclusive, which are not checked */
};
#define GPUPOOL_MAX_INDICES 128

/* array[key]: a view, unless the key holds an array. */
GPUPOOL_API gpupool_status gpupool_get(const gpupool_array* array, size_t count, const gpupool_index* key,
                                       gpupool_array** result);
/* With `function` NULL, does array[key] = values; if several values go to one element, any may win. With a function
 * that can reduce, such as "add", does NumPy's add.at(array, key, values). */
GPUPOOL_API gpupool_status gpupool_set(const gpupool_array* array, size_t count, const gpupool_index* key,
                                       const char* function, const gpupool_operand* values);

/* Looks for a value outside `least` to `greatest` inclusive, in an array of integers or bools cast to int64. Indices
 * are checked in the same way. The call waits, unless the client already knows that there is no such value: see
 * docs/python.md, under "Which indices are checked without a wait". */
GPUPOOL_API gpupool_status gpupool_find_outlier(const gpupool_array* array, int64_t least, int64_t greatest,
                                                int* is_found, int64_t* outlier);

/* What becomes of an index outside its axis. Only GPUPOOL_RAISE may wait. */
typedef int32_t gpupool_bounds;
enum { GPUPOOL_RAISE, GPUPOOL_WRAP, GPUPOOL_CLIP };

GPUPOOL_API gpupool_status gpupool_take(const gpupool_array* array, const gpupool_array* indices, int64_t axis,
                                        gpupool_bounds bounds, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_take_along_axis(const gpupool_array* array, const gpupool_array* indices,
                                                   int64_t axis, gpupool_bounds bounds, gpupool_array** result);
/* `function` is as for gpupool_set. */
GPUPOOL_API gpupool_status gpupool_put_along_axis(const gpupool_array* array, const gpupool_array* indices,
                                                  int64_t axis, gpupool_bounds bounds, const char* function,
                                                  const gpupool_operand* values);

/* ---- New arrays. These and all results below are row-major. */

GPUPOOL_API gpupool_status gpupool_concatenate(size_t count, const gpupool_array* const* arrays, int64_t axis,
                                               gpupool_dtype dtype, gpupool_array** result);
/* Joins arrays of one shape along a new axis. */
GPUPOOL_API gpupool_status gpupool_stack(size_t count, const gpupool_array* const* arrays, int64_t axis,
                                         gpupool_dtype dtype, gpupool_array** result);

/* numpy.pad's modes, with what they add after an axis of a b c d. */
typedef int32_t gpupool_pad_mode;
enum {
  GPUPOOL_PAD_CONSTANT,    /* the side's value */
  GPUPOOL_PAD_EDGE,        /* d d d */
  GPUPOOL_PAD_WRAP,        /* a b c */
  GPUPOOL_PAD_REFLECT,     /* c b a */
  GPUPOOL_PAD_SYMMETRIC,   /* d c b */
  GPUPOOL_PAD_LINEAR_RAMP, /* even steps from d to the side's value */
  GPUPOOL_PAD_MAXIMUM,     /* these four are of the `stat_length` elements nearest to the side */
  GPUPOOL_PAD_MINIMUM,
  GPUPOOL_PAD_MEAN,
  GPUPOOL_PAD_MEDIAN,
  GPUPOOL_PAD_EMPTY /* unspecified values */
};

typedef struct gpupool_pad_side {
  int64_t width;
  gpupool_operand value; /* a scalar, or an array of one element. Zeroed, it is 0 */
  int64_t stat_length;
} gpupool_pad_side;
#define GPUPOOL_WHOLE_AXIS INT64_MAX /* as a `stat_length` */

typedef struct gpupool_padding {
  gpupool_pad_side before, after;
} gpupool_padding;

/* `axes` has an entry for each axis of the array. The axes are padded in order, so the last decides the corners. */
GPUPOOL_API gpupool_status gpupool_pad(const gpupool_array* array, gpupool_pad_mode mode, size_t rank,
                                       const gpupool_padding* axes, gpupool_array** result);

/* numpy.triu or tril. */
GPUPOOL_API gpupool_status gpupool_triangle(const gpupool_array* array, int upper, int64_t diagonal,
                                            gpupool_array** result);
/* first + i * step, worked out in int64 or, unless both are integers, in float64. */
GPUPOOL_API gpupool_status gpupool_range(gpupool_client* client, gpupool_dtype dtype, int64_t count,
                                         gpupool_scalar first, gpupool_scalar step, gpupool_array** result);

/* An element depends only on the seed, the stream and its position, so use a new stream for each array. */
typedef struct gpupool_distribution {
  int32_t kind;
  uint64_t seed, stream;
  gpupool_scalar least, greatest; /* for GPUPOOL_INTEGERS; both are included */
} gpupool_distribution;
enum { GPUPOOL_UNIFORM, GPUPOOL_NORMAL, GPUPOOL_INTEGERS }; /* GPUPOOL_UNIFORM is in [0, 1) */
GPUPOOL_API gpupool_status gpupool_random(gpupool_client* client, const gpupool_distribution* from, gpupool_dtype dtype,
                                          size_t rank, const int64_t* shape, gpupool_array** result);

/* One int64: the device's clock in nanoseconds, once the jobs before it have finished. */
GPUPOOL_API gpupool_status gpupool_clock(gpupool_client* client, gpupool_array** result);

/* ---- Reductions, scans and sorting, as NumPy's. */

/* How to reduce. A NULL pointer to this means over all axes, which are dropped, and in the default dtype. */
typedef struct gpupool_reduction {
  size_t axis_count;
  const int64_t* axes; /* NULL: all */
  int32_t keep_axes;
  gpupool_dtype dtype;
} gpupool_reduction;

/* `function` is add, multiply, maximum, minimum, fmax, fmin, logaddexp, or a logical or bitwise and, or, xor. */
GPUPOOL_API gpupool_status gpupool_reduce(const char* function, const gpupool_array* array,
                                          const gpupool_reduction* how, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_accumulate(const char* function, const gpupool_array* array, int64_t axis,
                                              gpupool_dtype dtype, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_mean(const gpupool_array* array, const gpupool_reduction* how,
                                        gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_median(const gpupool_array* array, const gpupool_reduction* how,
                                          gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_var(const gpupool_array* array, const gpupool_reduction* how, double correction,
                                       gpupool_array** result);
/* Over several axes, a position counts through them in row-major order. */
GPUPOOL_API gpupool_status gpupool_argmax(const gpupool_array* array, const gpupool_reduction* how,
                                          gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_argmin(const gpupool_array* array, const gpupool_reduction* how,
                                          gpupool_array** result);

/* Stable, with NaNs last in either direction. */
GPUPOOL_API gpupool_status gpupool_sort(const gpupool_array* array, int64_t axis, int descending,
                                        gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_argsort(const gpupool_array* array, int64_t axis, int descending,
                                           gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_searchsorted(const gpupool_array* sorted, const gpupool_array* values,
                                                int after_equals, gpupool_array** result);
/* Interpolates linearly at `x`, between the points whose coordinates are the real vectors `xp`, which must increase,
 * and `fp`. The result is float64. `left` and `right` have one element each: the values before and after all points. If
 * one is NULL, the nearest point's value serves. */
GPUPOOL_API gpupool_status gpupool_interp(const gpupool_array* x, const gpupool_array* xp, const gpupool_array* fp,
                                          const gpupool_array* left, const gpupool_array* right,
                                          gpupool_array** result);
/* Waits, to learn the result's length. */
GPUPOOL_API gpupool_status gpupool_flatnonzero(const gpupool_array* array, gpupool_array** result);

/* ---- FFT. */

typedef int32_t gpupool_fft_kind;
enum { GPUPOOL_FFT, GPUPOOL_IFFT, GPUPOOL_RFFT, GPUPOOL_IRFFT };
typedef int32_t gpupool_fft_norm;
enum { GPUPOOL_NORM_BACKWARD, GPUPOOL_NORM_ORTHO, GPUPOOL_NORM_FORWARD };

/* numpy.fft.fftn, ifftn, rfftn or irfftn over `count` axes. `axes` NULL means the last ones. `lengths` is NumPy's
 * `s`, and may be NULL. The result is new and row-major; the input is never changed. */
GPUPOOL_API gpupool_status gpupool_fft(gpupool_fft_kind kind, const gpupool_array* array, size_t count,
                                       const int64_t* axes, const int64_t* lengths, gpupool_fft_norm norm,
                                       gpupool_array** result);

/* ---- BLAS, on arrays of any strides. Except in matmul, the arrays have one dtype: float32, float64, complex64,
 * complex128, or (for gemm) float16. Where beta is 0, the output's old contents are not read. */

typedef int32_t gpupool_transposition;
enum { GPUPOOL_AS_IS, GPUPOOL_TRANSPOSED, GPUPOOL_CONJUGATE_TRANSPOSED };

typedef struct gpupool_complex {
  double real;
  double imaginary;
} gpupool_complex;

/* numpy.matmul, for every dtype. */
GPUPOOL_API gpupool_status gpupool_matmul(const gpupool_array* a, const gpupool_array* b, gpupool_array** result);
/* c = alpha op(a) op(b) + beta c. Axes before the last two are batches, and broadcast to those of c. */
GPUPOOL_API gpupool_status gpupool_gemm(gpupool_complex alpha, const gpupool_array* a, gpupool_transposition op_a,
                                        const gpupool_array* b, gpupool_transposition op_b, gpupool_complex beta,
                                        const gpupool_array* c);
/* y = alpha op(a) x + beta y */
GPUPOOL_API gpupool_status gpupool_gemv(gpupool_complex alpha, const gpupool_array* a, gpupool_transposition op_a,
                                        const gpupool_array* x, gpupool_complex beta, const gpupool_array* y);
/* y += alpha x */
GPUPOOL_API gpupool_status gpupool_axpy(gpupool_complex alpha, const gpupool_array* x, const gpupool_array* y);
/* x *= alpha */
GPUPOOL_API gpupool_status gpupool_scal(gpupool_complex alpha, const gpupool_array* x);
/* These two give a zero-dimensional array. */
GPUPOOL_API gpupool_status gpupool_dot(const gpupool_array* x, int conjugate_x, const gpupool_array* y,
                                       gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_nrm2(const gpupool_array* x, gpupool_array** result);

/* ---- numpy.linalg, on stacks of matrices. Integers become float64, and float16 becomes float32. All but det, slogdet,
 * lu and qr wait, so that they can return GPUPOOL_LINALG_ERROR. */

GPUPOOL_API gpupool_status gpupool_cholesky(const gpupool_array* a, int upper, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_solve(const gpupool_array* a, const gpupool_array* b, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_inv(const gpupool_array* a, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_det(const gpupool_array* a, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_slogdet(const gpupool_array* a, gpupool_array** sign, gpupool_array** logarithm);
/* As scipy.linalg.lu_factor, for square matrices: L and U in one array, and the row that each row was swapped with. */
GPUPOOL_API gpupool_status gpupool_lu(const gpupool_array* a, gpupool_array** factors, gpupool_array** pivots);
GPUPOOL_API gpupool_status gpupool_qr(const gpupool_array* a, int complete, gpupool_array** q, gpupool_array** r);
/* In these three, the vectors' pointers may be NULL. The results of eig are always complex. */
GPUPOOL_API gpupool_status gpupool_svd(const gpupool_array* a, int complete, gpupool_array** s, gpupool_array** u,
                                       gpupool_array** vh);
GPUPOOL_API gpupool_status gpupool_eigh(const gpupool_array* a, int upper, gpupool_array** values,
                                        gpupool_array** vectors);
GPUPOOL_API gpupool_status gpupool_eig(const gpupool_array* a, gpupool_array** values, gpupool_array** vectors);

/* ---- Neural networks, by the rules of torch.nn.functional, in float16, float32 or float64.
 *
 * An image is ([batch,] channels, lengths...), with one to three spatial axes. An optional array may be NULL. With
 * `tf32`, a GPU may round float32 factors to 10 bits of mantissa, which is several times as fast.
 * The build binds every gpupool_nn_ function for Python. */

/* A setting for the spatial axes. A count of 0 asks for its default, and a count of 1 gives every axis that value. */
typedef struct gpupool_per_axis {
  size_t count;
  int64_t values[3];
} gpupool_per_axis;

typedef struct gpupool_conv_options {
  gpupool_per_axis stride, padding, dilation; /* by default 1, 0 and 1 */
  int64_t groups;
  int tf32;
} gpupool_conv_options;

/* A correlation. The weights are (filters, channels / groups, lengths...), and the optional bias is (filters). */
GPUPOOL_API gpupool_status gpupool_nn_conv(const gpupool_array* input, const gpupool_array* weights,
                                           const gpupool_array* bias, gpupool_conv_options options,
                                           gpupool_array** result);
/* The weights are (channels, output channels / groups, lengths...). */
GPUPOOL_API gpupool_status gpupool_nn_conv_transpose(const gpupool_array* input, const gpupool_array* weights,
                                                     const gpupool_array* bias, gpupool_per_axis output_padding,
                                                     gpupool_conv_options options, gpupool_array** result);
/* The gradients of gpupool_nn_conv, from the gradient of its output. `lengths` are the spatial lengths of the result.
 */
GPUPOOL_API gpupool_status gpupool_nn_conv_input_gradient(const gpupool_array* output_gradient,
                                                          const gpupool_array* weights, gpupool_per_axis lengths,
                                                          gpupool_conv_options options, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_nn_conv_weight_gradient(const gpupool_array* output_gradient,
                                                           const gpupool_array* input, gpupool_per_axis lengths,
                                                           gpupool_conv_options options, gpupool_array** result);
/* gpupool_matmul, with a choice of precision. */
GPUPOOL_API gpupool_status gpupool_nn_matmul(const gpupool_array* a, const gpupool_array* b, int tf32,
                                             gpupool_array** result);

/* Pooling over the last `axes` axes. By default the stride is the window's size. With `indices`, the result is the
 * int64 position of each maximum among the elements of its channel. A `divisor` of 0 means the count of elements. */
GPUPOOL_API gpupool_status gpupool_nn_max_pool(const gpupool_array* input, int64_t axes, gpupool_per_axis size,
                                               gpupool_per_axis stride, gpupool_per_axis padding,
                                               gpupool_per_axis dilation, int ceil_mode, int indices,
                                               gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_nn_avg_pool(const gpupool_array* input, int64_t axes, gpupool_per_axis size,
                                               gpupool_per_axis stride, gpupool_per_axis padding, int ceil_mode,
                                               int count_include_pad, int64_t divisor, gpupool_array** result);
/* `lengths` are the spatial lengths of the result. */
GPUPOOL_API gpupool_status gpupool_nn_adaptive_max_pool(const gpupool_array* input, int64_t axes,
                                                        gpupool_per_axis lengths, int indices, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_nn_adaptive_avg_pool(const gpupool_array* input, int64_t axes,
                                                        gpupool_per_axis lengths, gpupool_array** result);

/* The three norms give the input's dtype. Their weights and biases are optional.
 * Layer norm is over the last `axes` axes, whose shape the weights and biases have. */
GPUPOOL_API gpupool_status gpupool_nn_layer_norm(const gpupool_array* input, int64_t axes, const gpupool_array* weights,
                                                 const gpupool_array* biases, double epsilon, gpupool_array** result);
/* In these two the input is (batch, channels, ...), and every other array is (channels). */
GPUPOOL_API gpupool_status gpupool_nn_group_norm(const gpupool_array* input, int64_t groups,
                                                 const gpupool_array* weights, const gpupool_array* biases,
                                                 double epsilon, gpupool_array** result);
/* With `training`, the norm uses the batch's own statistics. The running statistics are then optional, and are updated
 * in place. */
GPUPOOL_API gpupool_status gpupool_nn_batch_norm(const gpupool_array* input, const gpupool_array* running_mean,
                                                 const gpupool_array* running_variance, const gpupool_array* weights,
                                                 const gpupool_array* biases, int training, double momentum,
                                                 double epsilon, gpupool_array** result);

/* What the three norms have in common, for a caller that needs the statistics, as their gradients do. The input is
 * (batch, groups, channels in a group, elements in a channel), and the weights and biases are (groups, channels in a
 * group). Each group has a mean and a biased variance in each sample or, with `across_batch`, one of each in all. Those
 * come in at least float32. */
GPUPOOL_API gpupool_status gpupool_normalise(const gpupool_array* input, const gpupool_array* weights,
                                             const gpupool_array* biases, int across_batch, double epsilon,
                                             gpupool_array** result, gpupool_array** means, gpupool_array** variances);

/* softmax(scale * queries * transposed keys) * values, for arrays of (batch, heads, length, features). With `causal`, a
 * query attends only to the keys up to its own position. The result need not be row-major. Large inputs in half
 * precision take one fused kernel, which stores no scores. */
GPUPOOL_API gpupool_status gpupool_nn_attention(const gpupool_array* queries, const gpupool_array* keys,
                                                const gpupool_array* values, double scale, int causal, int tf32,
                                                gpupool_array** result);

GPUPOOL_API gpupool_status gpupool_nn_softmax(const gpupool_array* input, int64_t axis, gpupool_array** result);
GPUPOOL_API gpupool_status gpupool_nn_log_softmax(const gpupool_array* input, int64_t axis, gpupool_array** result);

typedef struct gpupool_convolution {
  int64_t stride[2], padding[2], dilation[2]; /* for the height, then the width */
  int64_t groups;
} gpupool_convolution;

/* gpupool_nn_conv in two dimensions, without TF32. */
GPUPOOL_API gpupool_status gpupool_conv2d(const gpupool_array* input, const gpupool_array* weights,
                                          const gpupool_array* bias, const gpupool_convolution* settings,
                                          gpupool_array** result);

/* ---- Images: real arrays of fewer than 2^30 elements. The default dtype is the input's. */

/* What lies beyond an axis of a b c d, with SciPy's names for filters and then for interpolation. */
typedef int32_t gpupool_border;
enum {
  GPUPOOL_BORDER_REFLECT,  /* d c b a */
  GPUPOOL_BORDER_MIRROR,   /* c b a */
  GPUPOOL_BORDER_NEAREST,  /* d d d d */
  GPUPOOL_BORDER_WRAP,     /* a b c d: "wrap", "grid-wrap" */
  GPUPOOL_BORDER_CONSTANT, /* the fill value: "constant", "grid-constant" */
  GPUPOOL_BORDER_CUT_OFF,  /* only for resampling: its "constant" */
  GPUPOOL_BORDER_OVERLAP   /* only for resampling: its "wrap" */
};

#define GPUPOOL_MAX_IMAGE_AXES 4

typedef struct gpupool_filtering {
  int32_t kind;
  gpupool_border border;
  double fill;
  int64_t rank;
  int64_t axes[GPUPOOL_MAX_IMAGE_AXES];    /* the input's axis for each axis of the weights */
  int64_t origins[GPUPOOL_MAX_IMAGE_AXES]; /* as in scipy.ndimage.correlate */
} gpupool_filtering;
enum {
  GPUPOOL_CORRELATE, /* over several axes, a weight of 0 leaves its element out */
  GPUPOOL_MINIMUM,   /* of the elements plus their weights. In these three, a weight of NaN leaves its element out */
  GPUPOOL_MAXIMUM,
  GPUPOOL_RANK /* the element that has `rank` before it in sorted order */
};

/* Results are cast to `dtype` as by gpupool_cast. */
GPUPOOL_API gpupool_status gpupool_filter(const gpupool_array* input, const gpupool_array* weights,
                                          const gpupool_filtering* how, gpupool_dtype dtype, gpupool_array** result);

/* A Gaussian along one axis. */
typedef struct gpupool_gaussian {
  int64_t axis;
  double sigma;   /* unless it is above 1e-15, the pass is skipped */
  int64_t order;  /* of the derivative; 0 blurs */
  int64_t radius; /* in elements */
  gpupool_border border;
} gpupool_gaussian;
#define GPUPOOL_DEFAULT_RADIUS INT64_MIN /* `truncate` times sigma, rounded */
#define GPUPOOL_DEFAULT_TRUNCATE 4.0     /* SciPy's */

/* scipy.ndimage.gaussian_filter. The passes run in order, and each one's result is cast to `dtype`. */
GPUPOOL_API gpupool_status gpupool_gaussian_filter(const gpupool_array* input, size_t count,
                                                   const gpupool_gaussian* passes, double truncate, double fill,
                                                   gpupool_dtype dtype, gpupool_array** result);

typedef struct gpupool_sampling {
  int32_t interpolation;
  gpupool_border border;
  double fill;
  int32_t affine;
} gpupool_sampling;
enum {
  GPUPOOL_NEAREST,
  GPUPOOL_LINEAR,
  GPUPOOL_B_SPLINE, /* cubic; the input holds its coefficients */
  GPUPOOL_CUBIC     /* OpenCV's */
};

/* Interpolates along the input's first n axes, where n is the length of the map's first axis. The input's other axes,
 * such as channels, are also the last axes of `shape`. The map holds each output point's coordinates, as (n, the
 * points' shape); or with `affine`, a matrix of (n, the points' rank + 1) that gives them. Integer results are rounded,
 * and kept in range. */
GPUPOOL_API gpupool_status gpupool_resample(const gpupool_array* input, const gpupool_array* map,
                                            const gpupool_sampling* how, gpupool_dtype dtype, size_t rank,
                                            const int64_t* shape, gpupool_array** result);

/* ---- OpenCV's functions, with OpenCV's numbers for their constants. An image has the shape (height, width) or
 * (height, width, channels), and a result with one channel has the shape (height, width). A result has its input's
 * dtype: integers are rounded, and kept in range. A constant that is not listed here gives GPUPOOL_UNSUPPORTED. */

typedef struct gpupool_cv_size {
  int64_t width, height;
} gpupool_cv_size;

typedef int32_t gpupool_cv_interpolation;
enum { GPUPOOL_CV_INTER_NEAREST, GPUPOOL_CV_INTER_LINEAR, GPUPOOL_CV_INTER_CUBIC, GPUPOOL_CV_INTER_AREA };

/* What lies beyond a row of a b c d. */
typedef int32_t gpupool_cv_border;
enum {
  GPUPOOL_CV_BORDER_CONSTANT,   /* the border value */
  GPUPOOL_CV_BORDER_REPLICATE,  /* d d d */
  GPUPOOL_CV_BORDER_REFLECT,    /* d c b */
  GPUPOOL_CV_BORDER_WRAP,       /* a b c */
  GPUPOOL_CV_BORDER_REFLECT_101 /* c b a */
};

/* Resizes to `size` or, if `size` has no area, by the factors `fx` and `fy`. GPUPOOL_CV_INTER_AREA only shrinks. */
GPUPOOL_API gpupool_status gpupool_cv_resize(const gpupool_array* image, gpupool_cv_size size, double fx, double fy,
                                             gpupool_cv_interpolation interpolation, gpupool_array** result);

#define GPUPOOL_CV_WARP_INVERSE_MAP 16

/* `matrix` is 2x3, by rows, and maps the image's (x, y, 1) to the result's (x, y). `flags` is an interpolation, plus
 * GPUPOOL_CV_WARP_INVERSE_MAP if the matrix maps the other way. A size with no area means the image's. There is a
 * border value for each of the first `value_count` channels; the others get 0. */
GPUPOOL_API gpupool_status gpupool_cv_warp_affine(const gpupool_array* image, const double matrix[6],
                                                  gpupool_cv_size size, int32_t flags, gpupool_cv_border border,
                                                  size_t value_count, const double* border_values,
                                                  gpupool_array** result);

typedef int32_t gpupool_cv_conversion;
enum {
  GPUPOOL_CV_COLOR_BGR2RGB = 4,
  GPUPOOL_CV_COLOR_RGB2BGR = 4,
  GPUPOOL_CV_COLOR_BGR2GRAY = 6,
  GPUPOOL_CV_COLOR_RGB2GRAY = 7,
  GPUPOOL_CV_COLOR_GRAY2BGR = 8,
  GPUPOOL_CV_COLOR_GRAY2RGB = 8,
  GPUPOOL_CV_COLOR_BGR2LAB = 44,
  GPUPOOL_CV_COLOR_RGB2LAB = 45,
  GPUPOOL_CV_COLOR_LAB2BGR = 56,
  GPUPOOL_CV_COLOR_LAB2RGB = 57
};

/* A BGR or RGB image may have an alpha channel, which is dropped. For Lab, images are uint8, or float32 or float64 from
 * 0 to 1. */
GPUPOOL_API gpupool_status gpupool_cv_cvt_color(const gpupool_array* image, gpupool_cv_conversion code,
                                                gpupool_array** result);

/* ---- Custom kernels. */

typedef int32_t gpupool_code_format;
enum { GPUPOOL_CUDA_SOURCE, GPUPOOL_PTX, GPUPOOL_CUBIN };

/* Pass this as a kernel's name to load the code only for the sake of its variables. */
#define GPUPOOL_NO_KERNEL "gpupool_no_kernel"

/* Compiles and loads a kernel, and waits until it is ready. The kernel stays usable after a fork or the daemon's
 * death. */
GPUPOOL_API gpupool_status gpupool_kernel_create(gpupool_client* client, gpupool_code_format format, const void* code,
                                                 size_t code_bytes, const char* name, size_t option_count,
                                                 const char* const* options, gpupool_kernel** kernel);
GPUPOOL_API void gpupool_kernel_free(gpupool_kernel* kernel);

/* Promises that the kernel never writes through a parameter, counted from 0. Source says so with const, but PTX and
 * cubins cannot. No other thread may be using the kernel meanwhile. */
GPUPOOL_API gpupool_status gpupool_kernel_mark_read_only(gpupool_kernel* kernel, size_t parameter);

typedef struct gpupool_argument {
  gpupool_operand operand;
  const void* struct_data; /* if not NULL, the argument is these bytes instead */
  size_t struct_bytes;
} gpupool_argument;

/* The bytes of a __device__ or __constant__ variable of the kernel's module, as an array of uint8 on the client's
 * current device. Kernels with the same code and options are one module. Its variables are the client's alone. */
GPUPOOL_API gpupool_status gpupool_kernel_variable(const gpupool_kernel* kernel, const char* name,
                                                   gpupool_array** array);

/* A figure of the kernel on the client's current device: "max_block_threads", "max_dynamic_shared_bytes",
 * "static_shared_bytes", "constant_bytes", or a thread's "local_bytes" or "registers". The CPU backend gives 0 for the
 * last four. */
GPUPOOL_API gpupool_status gpupool_kernel_attribute(const gpupool_kernel* kernel, const char* name, uint64_t* value);

/* For an array the kernel gets the address of its first element, whatever its strides. */
GPUPOOL_API gpupool_status gpupool_launch(const gpupool_kernel* kernel, const uint32_t grid[3], const uint32_t block[3],
                                          uint32_t shared_bytes, size_t count, const gpupool_argument* arguments);

/* ---- ONNX models. The daemon runs them with ONNX Runtime. */

typedef struct gpupool_setting {
  const char* name;
  const char* value;
} gpupool_setting;

/* These two wait until the model is loaded. A model stays usable after a fork or the daemon's death, and keeps its
 * files open for that purpose. The options are listed in docs/models.md. */
GPUPOOL_API gpupool_status gpupool_model_open(gpupool_client* client, const char* path, size_t option_count,
                                              const gpupool_setting* options, gpupool_model** model);
/* `data` must stay as it is until the model is freed. Any external data is read from `data_folder`, or from the current
 * directory if that is NULL. */
GPUPOOL_API gpupool_status gpupool_model_create(gpupool_client* client, const void* data, size_t bytes,
                                                const char* data_folder, size_t option_count,
                                                const gpupool_setting* options, gpupool_model** model);
GPUPOOL_API void gpupool_model_free(gpupool_model* model);
/* Nonzero if there is such an option. */
GPUPOOL_API int32_t gpupool_model_takes_option(const char* name);
/* The version of the daemon's ONNX Runtime. Free it with gpupool_string_free. */
GPUPOOL_API gpupool_status gpupool_model_runtime_version(gpupool_client* client, char** version);

/* In place of a dtype: the values are strings, sequences or other things that no array holds. They pass as a vector of
 * uint8, in the encoding of docs/models.md. */
#define GPUPOOL_ENCODED (-2)

typedef struct gpupool_model_axis {
  int64_t length;     /* negative if it is not fixed */
  const char* symbol; /* may be empty */
} gpupool_model_axis;

/* An input or an output. */
typedef struct gpupool_model_port {
  const char* name;
  const char* type; /* as in "tensor(float)" */
  gpupool_dtype dtype;
  int32_t has_default; /* the input is an initializer, which a run may replace */
  size_t rank;         /* also 0 if the rank is not known */
  const gpupool_model_axis* axes;
} gpupool_model_port;

typedef struct gpupool_model_info {
  size_t input_count;
  const gpupool_model_port* inputs;
  size_t output_count;
  const gpupool_model_port* outputs;
  /* producer_name, graph_name, graph_description, domain, description and version */
  size_t metadata_count;
  const gpupool_setting* metadata;
  size_t custom_metadata_count;
  const gpupool_setting* custom_metadata;
  int32_t has_fixed_shapes; /* the inputs' shapes decide the outputs' */
} gpupool_model_info;

/* Valid until the model is freed. */
GPUPOOL_API const gpupool_model_info* gpupool_model_describe(const gpupool_model* model);

typedef struct gpupool_model_input {
  const char* name;
  const gpupool_array* array;
} gpupool_model_input;

/* Sets `outputs` to new arrays, on the inputs' device. If `output_names` is NULL, all of the model's outputs are given.
 * The first run at given shapes waits, and so does every run of a model without fixed shapes. */
GPUPOOL_API gpupool_status gpupool_model_run(const gpupool_model* model, size_t input_count,
                                             const gpupool_model_input* inputs, size_t output_count,
                                             const char* const* output_names, gpupool_array** outputs);
/* The same, but the small outputs may be views of one buffer. gpupool_download_all then fetches them in one transfer.
 */
GPUPOOL_API gpupool_status gpupool_model_run_packed(const gpupool_model* model, size_t input_count,
                                                    const gpupool_model_input* inputs, size_t output_count,
                                                    const char* const* output_names, gpupool_array** outputs);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* GPUPOOL_GPUPOOL_H_ */
