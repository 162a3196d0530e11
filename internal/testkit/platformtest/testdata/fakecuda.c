// A stand-in for libcuda with two GPUs. It does all work at once, on the host, and knows only the scramble kernel.
// What it tests is the caller: every call fails unless the thread's context is the right one.
//
// FAKE_CUDA_VERSION and FAKE_CUDA_CAPABILITY make it act as an older driver or GPU.
// With FAKE_CUDA_IDLE_KERNELS it has every other kernel too, and those do nothing.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, INVALID_PTX = 218, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };
#define MEMORY ((size_t)1 << 32)

typedef struct { int fatal; } Context;
typedef struct Graph Graph;

// A stream, event, module, function or linker, or the header before an allocation.
typedef struct { _Alignas(256) Context* context; double time; Graph* capture; int waits, idle; unsigned shared; } Object;

static Context contexts[2];
static _Thread_local Context* stack[4];
static _Thread_local int top;

#define NEED(wanted) \
	if (!stack[top] || stack[top] != (wanted)) return INVALID_CONTEXT; \
	if (stack[top]->fatal) return stack[top]->fatal

static int setting(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

static int create(Object** made, size_t extra) {
	NEED(stack[top]);
	if (extra > MEMORY || posix_memalign((void**)made, sizeof(Object), sizeof(Object) + extra)) return OUT_OF_MEMORY;
	**made = (Object){stack[top]};
	return 0;
}

static int use(Object* o) { NEED(o->context); return 0; }
static int destroy(Object* o) { NEED(o->context); free(o); return 0; }
static int capture_copy(Graph* g, void* dst, void* src, size_t size);

static int copy(void* dst, void* src, size_t size, Object* stream) {
	NEED(stream->context);
	if (stream->capture) return capture_copy(stream->capture, dst, src, size);
	memcpy(dst, src, size);
	return 0;
}

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = setting("FAKE_CUDA_VERSION", 12000); return 0; }
int cuGetErrorName(int code, const char** name) { *name = code == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_FAKE"; return 0; }
int cuGetErrorString(int code, const char** text) { *text = code == INVALID_CONTEXT ? "wrong context" : "a fault"; return 0; }

int cuDeviceGetCount(int* count) { *count = 2; return 0; }
int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char* name, int size, int device) { strncpy(name, "Fake GPU", size); return 0; }
int cuDeviceTotalMem_v2(size_t* size, int device) { *size = MEMORY; return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
	int capability = setting("FAKE_CUDA_CAPABILITY", 80);
	*value = which == 75 ? capability / 10 : which == 76 ? capability % 10 : which == 17 ? device : 1024;  // GPU 1 has a watchdog
	return 0;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) { *context = &contexts[device]; return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuCtxGetCurrent(Context** context) { *context = stack[top]; return 0; }
int cuCtxSetCurrent(Context* context) { stack[top] = context; return 0; }
int cuCtxPushCurrent_v2(Context* context) { if (top == 3) return INVALID_VALUE; stack[++top] = context; return 0; }
int cuCtxPopCurrent_v2(Context** context) { if (top == 0) return INVALID_VALUE; *context = stack[top--]; return 0; }

int cuMemAlloc_v2(Object** memory, size_t size) { int result = create(memory, size); ++*memory; return result; }
int cuMemHostAlloc(Object** memory, size_t size, unsigned flags) { return cuMemAlloc_v2(memory, size); }
int cuMemFree_v2(Object* memory) { return destroy(memory - 1); }
int cuMemFreeHost(Object* memory) { return destroy(memory - 1); }
int cuMemHostRegister_v2(void* memory, size_t size, unsigned flags) { NEED(stack[top]); return (uintptr_t)memory % 4096 ? INVALID_VALUE : 0; }
int cuMemHostUnregister(void* memory) { NEED(stack[top]); return 0; }
int cuMemcpyHtoDAsync_v2(void* dst, void* src, size_t size, Object* stream) { return copy(dst, src, size, stream); }
int cuMemcpyDtoHAsync_v2(void* dst, void* src, size_t size, Object* stream) { return copy(dst, src, size, stream); }
int cuMemcpyDtoDAsync_v2(void* dst, void* src, size_t size, Object* stream) { return copy(dst, src, size, stream); }
int cuMemcpyPeerAsync(void* dst, Context* to, void* src, Context* from, size_t size, Object* stream) { NEED(to); return copy(dst, src, size, stream); }

// Every pointer is taken to lie in a reserved range of GPU 0 that has four pages, of which the third is not mapped.
enum { RESERVED = 1 << 30, PAGE = 1 << 21 };
int cuPointerGetAttributes(unsigned count, int* names, void** places, void* pointer) {
	for (unsigned i = 0; i < count; i++) {
		if (names[i] == 2) *(int*)places[i] = 2;
		if (names[i] == 11 || names[i] == 12) *(size_t*)places[i] = names[i] == 11 ? RESERVED : 4 * PAGE;
	}
	return 0;
}
int cuMemGetAddressRange_v2(size_t* start, size_t* size, size_t pointer) {
	NEED(stack[top]);
	*start = pointer / PAGE * PAGE, *size = PAGE;
	return *start == RESERVED + 2 * PAGE ? NOT_FOUND : 0;
}

int cuStreamCreate(Object** stream, unsigned flags) { return create(stream, 0); }
int cuStreamDestroy_v2(Object* stream) { return destroy(stream); }
int cuStreamGetCtx(Object* stream, Context** context) { *context = stream->context; return 0; }
int cuStreamSynchronize(Object* stream) { return use(stream); }
int cuStreamWaitEvent(Object* stream, Object* event, unsigned flags) { return use(stream); }

int cuEventCreate(Object** event, unsigned flags) { return create(event, 0); }
int cuEventDestroy_v2(Object* event) { return destroy(event); }
int cuEventQuery(Object* event) { return use(event); }
int cuEventSynchronize(Object* event) { return use(event); }
int cuEventElapsedTime(float* milliseconds, Object* start, Object* end) { *milliseconds = end->time - start->time; return use(end); }
int cuEventRecord(Object* event, Object* stream) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	event->time = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
	return use(stream);
}

int cuLinkCreate_v2(unsigned count, int* names, void** values, Object** linker) { return create(linker, 0); }
int cuLinkAddData_v2(Object* linker, int kind, char* ptx, size_t size) { return strstr(ptx, ".version") ? use(linker) : INVALID_PTX; }
int cuLinkComplete(Object* linker, const char** code, size_t* size) { *code = "cubin", *size = 6; return use(linker); }
int cuLinkDestroy(Object* linker) { return destroy(linker); }
int cuModuleLoadData(Object** module, char* code) { return strcmp(code, "cubin") ? INVALID_VALUE : create(module, 0); }
int cuModuleLoadDataEx(Object** module, char* ptx) {
	int waits = strstr(ptx, "griddepcontrol.wait") != NULL;
	if (!strstr(ptx, ".version") || (waits && (!strstr(ptx, ".target sm_90") || setting("FAKE_CUDA_CAPABILITY", 80) < 90))) return INVALID_PTX;
	int result = create(module, 0);
	if (!result) (*module)->waits = waits;
	return result;
}
int cuModuleUnload(Object* module) { return destroy(module); }
int cuModuleGetFunction(Object** function, Object* module, char* name) {
	int idle = strcmp(name, "scramble") != 0;
	int result = idle && !setting("FAKE_CUDA_IDLE_KERNELS", 0) ? NOT_FOUND : create(function, 0);
	if (!result) (*function)->idle = idle, (*function)->waits = module->waits;
	return result;
}
int cuFuncGetAttribute(int* value, int which, Object* function) { *value = 1024; return use(function); }
int cuFuncSetAttribute(Object* function, int which, int value) { function->shared = value; return use(function); }

static void run(Object* function, uint32_t* words, size_t threads, uint32_t rounds) {
	if (function->idle) return;
	if (!words) function->context->fatal = ILLEGAL_ADDRESS;
	for (size_t i = 0; words && i < threads; i++) {
		for (uint32_t round = 0; round < rounds; round++) {
			words[i] = words[i] * 1664525u + 1013904223u;
			words[i] ^= words[i] >> 15;
		}
	}
}

int cuLaunchKernel(Object* function, unsigned groups, unsigned groupsY, unsigned groupsZ, unsigned size, unsigned sizeY, unsigned sizeZ,
		unsigned shared, Object* stream, void** args, void** extra) {
	NEED(function->context);
	NEED(stream->context);
	if (function->waits) return INVALID_VALUE;  // only graphs are to use those variants
	run(function, *(uint32_t**)args[0], (size_t)groups * size, *(uint32_t*)args[1]);
	return 0;
}
