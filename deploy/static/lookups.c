/* Linked into the static binary only.
 *
 * For each service in /etc/nsswitch.conf other than "files" and "dns", such as "myhostname" or
 * "systemd", a static glibc loads a module of the system's own glibc, and may crash in it. This
 * keeps the whole process to the two that are built in. */

#include <limits.h>
#include <netdb.h>
#include <nss.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

__attribute__((constructor)) static void use_built_in_lookups(void) {
    __nss_configure_lookup("hosts", "files dns");
    /* Asked for the home folder when HOME is not set. */
    __nss_configure_lookup("passwd", "files");
}

/* "localhost", a name under it, or the host's own name. */
static bool is_this_machine(const char *name) {
    const char *dot = strrchr(name, '.');
    if (strcasecmp(dot ? dot + 1 : name, "localhost") == 0) {
        return true;
    }
    char own[HOST_NAME_MAX + 1];
    return gethostname(own, sizeof own) == 0 && strcasecmp(name, own) == 0;
}

int __real_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found);

/* The linker sends every call of getaddrinfo here. A system that has "myhostname" may leave the
 * machine's own names out of /etc/hosts, so we answer for those, with the loopback addresses. */
int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found) {
    int error = __real_getaddrinfo(name, service, hints, found);
    if (error != 0 && name != NULL && is_this_machine(name)) {
        return __real_getaddrinfo(NULL, service ? service : "0", hints, found);
    }
    return error;
}
