// relay stands in a sandbox for sledsim. It hands its command line and its streams to the farm's resident, and becomes
// sledsim if the command needs a process of its own. It is in C, as starting Go's runtime costs more than most commands.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

extern char **environ;

static void must(int holds, const char *what) {
	if (!holds) {
		perror(what);
		exit(98); // as when sledsim itself fails
	}
}

// The resident has no variables, and sledctl gives most commands only these two.
static int has_plain_environment(void) {
	for (char **v = environ; *v; v++)
		if (strncmp(*v, "PATH=", 5) && strcmp(*v, "LC_ALL=C"))
			return 0;
	return 1;
}

// ask sends the streams, this program's path and its arguments, and returns the reply.
static FILE *ask(char *self, char **argv) {
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = SOCKET};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), streams[] = {0, 1, 2};
	must(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "relay: connect");

	char *request;
	size_t size;
	FILE *words = open_memstream(&request, &size);
	for (fputs(self, words); *argv; argv++)
		fprintf(words, "%c%s", 0, *argv);
	must(fclose(words) == 0, "relay: request");

	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof streams)] = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){request, size}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	*rights = (struct cmsghdr){.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS, .cmsg_len = CMSG_LEN(sizeof streams)};
	memcpy(CMSG_DATA(rights), streams, sizeof streams);
	must(sendmsg(fd, &message, 0) == (ssize_t)size && shutdown(fd, SHUT_WR) == 0, "relay: send");
	return fdopen(fd, "r");
}

// obey takes 'x' and the exit code, or 'r' and what the resident read of standard input before it refused.
static void obey(FILE *reply) {
	int verdict = getc(reply), c = getc(reply);
	must(verdict != EOF, "relay: no reply");
	if (verdict == 'x')
		_exit(c);
	if (c == EOF)
		return;
	FILE *batch = tmpfile();
	for (must(batch != NULL, "relay: batch"); c != EOF; c = getc(reply))
		putc(c, batch);
	must(fseek(batch, 0, SEEK_SET) == 0 && dup2(fileno(batch), 0) == 0, "relay: batch");
}

int main(int argc, char **argv) {
	char self[PATH_MAX + sizeof ".whole"] = {0};
	must(readlink("/proc/self/exe", self, PATH_MAX) > 0, "relay: its path");
	if (has_plain_environment())
		obey(ask(self, argv));
	execv(strcat(self, ".whole"), argv);
	must(0, "relay: sledsim");
}
