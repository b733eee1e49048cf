// zfs-fuse 0.7.0 closes an unmounted filesystem's descriptor after libfuse has closed it. Whatever got that number
// in between is lost: a command fails with "Connection reset by peer", or the daemon aborts.
// Preloaded into the daemon, this leaves out libfuse's close.
#define _GNU_SOURCE
#include <dlfcn.h>

static __thread int destroying;

void fuse_session_destroy(void *session) {
	void (*next)(void *) = dlsym(RTLD_NEXT, "fuse_session_destroy");
	destroying = 1;
	next(session);
	destroying = 0;
}

int close(int fd) {
	int (*next)(int) = dlsym(RTLD_NEXT, "close");
	return destroying ? 0 : next(fd);
}
