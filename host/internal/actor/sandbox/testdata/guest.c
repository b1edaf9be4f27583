// This guest does what the first letter of its message says.
#define EXPORT(name) __attribute__((export_name(#name))) name

static _Alignas(8) char message[64];
static struct { unsigned length; volatile unsigned depth; } reply = {4};

__attribute__((noinline)) static void check_pressure(void) { __builtin_trap(); }

static void descend(unsigned n) {
	if (n) {
		descend(n - 1);
		reply.depth++;
	}
}

void EXPORT(brume_abi_1)(void) {}
void *EXPORT(brume_buffer)(int length) { return message; }
void *EXPORT(brume_configure)(int length) { return &reply; }

void *EXPORT(brume_process)(int length) {
	switch (message[0]) {
	case 't': check_pressure();
	case 'd': descend(1900); break;
	case 'D': descend(50000); break;
	case 'r': descend(-1);
	}
	return &reply;
}
