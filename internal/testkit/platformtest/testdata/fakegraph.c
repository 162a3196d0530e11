// The graphs of the fake driver. It follows fakecuda.c in one translation unit.
//
// It takes only chains, and refuses an edge that would let a real GPU run a kernel too soon.
#include <stdatomic.h>

enum { MAX_NODES = 64, CAPTURE_RELAXED = 2, CAPTURE_INVALIDATED = 901, NOT_SUPPORTED = 801 };

// These have the layouts of cuda.h.
typedef struct { Object* function; unsigned groups[3], size[3], shared; void **args, **extra, *kernel, *context; } KernelParams;
typedef struct { unsigned char from_port, to_port, type, reserved[5]; } EdgeData;

typedef struct {
	char kind;  // k for a kernel, w for one that waits for the kernel before it, c for a child graph
	char edge;  // into it: | if full, > if programmatic, 0 if there is none
	Object* function;
	size_t size;  // threads, or the bytes that a child copies
	void *dst, *src;
	uint32_t rounds;
} Node;

struct Graph { Context* context; int count; Node nodes[MAX_NODES]; };

static atomic_int live, countdown = -1, injected;
static char shape[4 * MAX_NODES];

// What tests ask. Each returns 0, as the driver's functions do.
int fakeLiveGraphs(int* count) { *count = live; return 0; }
int fakeFailAfter(int calls, int code, int* left) { *left = countdown, countdown = calls, injected = code; return 0; }
int fakeTakeShapes(char* text) { strcpy(text, shape); shape[0] = 0; return 0; }

#define MAY_FAIL if (countdown >= 0 && countdown-- == 0) return injected

static int new_graph(Graph** made) {
	*made = calloc(1, sizeof(Graph));
	(*made)->context = stack[top];
	live++;
	return 0;
}

static int add_node(Node** added, Graph* g, Node** after, size_t count, Node node) {
	NEED(g->context);
	MAY_FAIL;
	if (g->count == MAX_NODES || count > 1 || (count && *after != &g->nodes[g->count - 1])) return INVALID_VALUE;
	node.edge = count ? '|' : 0;
	*(*added = &g->nodes[g->count++]) = node;
	return 0;
}

int cuGraphCreate(Graph** g, unsigned flags) { NEED(stack[top]); MAY_FAIL; return flags ? INVALID_VALUE : new_graph(g); }
int cuGraphDestroy(Graph* g) { NEED(g->context); memset(g, 0, sizeof *g); free(g); live--; return 0; }
int cuGraphExecDestroy(Graph* g) { return cuGraphDestroy(g); }

int cuGraphAddKernelNode_v2(Node** added, Graph* g, Node** after, size_t count, KernelParams* p) {
	NEED(p->function->context);
	Node node = {p->function->waits ? 'w' : 'k', .function = p->function, .size = 1};
	for (int axis = 0; axis < 3; axis++) node.size *= (size_t)p->groups[axis] * p->size[axis];
	if (!node.size || !p->args || p->extra || p->kernel || p->context || p->shared > p->function->shared) return INVALID_VALUE;
	if (!p->function->idle) node.dst = *(void**)p->args[0], node.rounds = *(uint32_t*)p->args[1];
	return add_node(added, g, after, count, node);
}

int cuGraphAddChildGraphNode(Node** added, Graph* g, Node** after, size_t count, Graph* child) {
	Node node = child->nodes[0];
	node.kind = 'c';
	return add_node(added, g, after, count, node);
}

int cuGraphAddDependencies_v2(Graph* g, Node** from, Node** to, EdgeData* data, size_t count) {
	NEED(g->context);
	MAY_FAIL;
	if (setting("FAKE_CUDA_VERSION", 12000) < 12030) return NOT_SUPPORTED;
	if (count != 1 || *from + 1 != *to || (*from)->kind == 'c' || (*to)->kind != 'w' || (*to)->edge) return INVALID_VALUE;
	if (memcmp(data, &(EdgeData){.from_port = 1, .type = 1}, sizeof *data)) return INVALID_VALUE;
	(*to)->edge = '>';
	return 0;
}

int cuGraphInstantiateWithFlags(Graph** made, Graph* g, unsigned long long flags) {
	NEED(g->context);
	MAY_FAIL;
	char text[2 * MAX_NODES + 2] = "", *end = text;
	for (int i = 0; i < g->count; i++) {
		if (flags || (i > 0) != (g->nodes[i].edge != 0)) return INVALID_VALUE;
		*end++ = i ? g->nodes[i].edge : ' ';
		*end++ = g->nodes[i].kind;
	}
	if (setting("FAKE_CUDA_IDLE_KERNELS", 0) && strlen(shape) + strlen(text) < sizeof shape) strcat(shape, text);
	new_graph(made);
	**made = *g;
	return 0;
}

int cuGraphLaunch(Graph* g, Object* stream) {
	NEED(g->context);
	NEED(stream->context);
	MAY_FAIL;
	for (Node* n = g->nodes; n < g->nodes + g->count; n++) {
		if (n->function) run(n->function, n->dst, n->size, n->rounds);
		else if (n->size) memcpy(n->dst, n->src, n->size);
	}
	return 0;
}

// A capture holds at most one copy.
static int capture_copy(Graph* g, void* dst, void* src, size_t size) {
	g->nodes[0] = (Node){.dst = dst, .src = src, .size = size};
	return g->count++ ? INVALID_VALUE : 0;
}

int cuStreamBeginCapture_v2(Object* stream, int mode) {
	NEED(stream->context);
	MAY_FAIL;
	return mode != CAPTURE_RELAXED || stream->capture ? INVALID_VALUE : new_graph(&stream->capture);
}

int cuStreamEndCapture(Object* stream, Graph** captured) {
	NEED(stream->context);
	Graph* g = stream->capture;
	stream->capture = *captured = NULL;
	if (countdown == 0) cuGraphDestroy(g);
	MAY_FAIL;
	*captured = g;
	return 0;
}
