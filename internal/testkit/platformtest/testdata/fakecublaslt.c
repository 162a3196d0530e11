// A stand-in for version MAJOR of cuBLASLt. It computes nothing, and has an algorithm only for operands that are aligned to 16 bytes.
#include <stddef.h>
#include <stdint.h>

enum { ALIGNMENT_A = 5, ALIGNMENT_D = 8 };
static uint32_t alignments[ALIGNMENT_D + 1];

size_t cublasLtGetVersion(void) { return MAJOR * 10000; }
const char* cublasLtGetStatusName(int status) { return "CUBLAS_STATUS_FAKE"; }
int cublasLtMatmulPreferenceSetAttribute(void* preference, int which, uint32_t* value) { alignments[which] = *value; return 0; }

int cublasLtMatmulAlgoGetHeuristic(void* handle, void* operation, void* a, void* b, void* c, void* d, void* preference,
		int wanted, void* results, int* found) {
	*found = 1;
	for (int i = ALIGNMENT_A; i <= ALIGNMENT_D; i++) *found &= alignments[i] >= 16;
	return 0;
}

#define SUCCEEDS(name) int cublasLt##name(void) { return 0; }
SUCCEEDS(Create) SUCCEEDS(Matmul)
SUCCEEDS(MatmulDescCreate) SUCCEEDS(MatmulDescSetAttribute) SUCCEEDS(MatmulDescDestroy)
SUCCEEDS(MatrixLayoutCreate) SUCCEEDS(MatrixLayoutSetAttribute) SUCCEEDS(MatrixLayoutDestroy)
SUCCEEDS(MatmulPreferenceCreate) SUCCEEDS(MatmulPreferenceDestroy)
