/* Linked into the static binary only.
 *
 * For each service in /etc/nsswitch.conf other than "files" and "dns", such as "myhostname" or
 * "systemd", a static glibc loads a module of the system's own glibc, and may crash in it. So
 * before main runs, this has the whole process use only the two that are built in. */

#include <nss.h>

__attribute__((constructor)) static void use_built_in_lookups(void) {
    __nss_configure_lookup("hosts", "files dns");
    /* Asked for the home folder when HOME is not set. */
    __nss_configure_lookup("passwd", "files");
}
