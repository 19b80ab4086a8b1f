/* Preloaded in place of the system's resolver. Every name is 127.0.0.1, but one that begins with "slow" adds a line to
 * the file $SLOW_LOOKUPS, and takes until that file is gone. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char* host, const char* port, const struct addrinfo* wanted, struct addrinfo** found) {
  int (*real)(const char*, const char*, const struct addrinfo*, struct addrinfo**) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "getaddrinfo");
  const char* file = getenv("SLOW_LOOKUPS"); /* NOLINT(concurrency-mt-unsafe) */
  if (file != NULL && host != NULL && strncmp(host, "slow", 4) == 0) {
    const int list = open(file, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (list >= 0 && write(list, "\n", 1) == 1) {
      while (access(file, F_OK) == 0) usleep(1000);
    }
    if (list >= 0) close(list);
  }
  return real("127.0.0.1", port, wanted, found);
}
