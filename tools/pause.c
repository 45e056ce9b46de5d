// A pod's first process: waits for a signal to end, and lets orphans be reaped.
#include <signal.h>
#include <unistd.h>

static void leave(int signal_number) {
	(void)signal_number;
	_exit(0);
}

int main(void) {
	signal(SIGINT, leave);
	signal(SIGTERM, leave);
	signal(SIGCHLD, SIG_IGN);
	for (;;) pause();
}
