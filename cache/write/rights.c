#include "cache/write/rights.h"

#include <errno.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/file.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

bool rights_read(const char *path, struct rights *rights, struct error *error)
{
    struct stat status;

    *rights = (struct rights){0};
    if (stat(path, &status) != 0)
        return file_error(error, "examine", path);
    *rights = (struct rights){status.st_uid, status.st_gid, status.st_mode & 0666, {0}};

    ssize_t size = getxattr(path, ACL_ATTRIBUTE, NULL, 0);

    if (size <= 0)
        return size == 0 || errno == ENODATA || errno == ENOTSUP ||
               file_error(error, "examine", path);
    return buffer_append(&rights->acl, NULL, (size_t)size, error) &&
           (getxattr(path, ACL_ATTRIBUTE, rights->acl.data, rights->acl.size) == size ||
            file_error(error, "examine", path));
}

/* An id that is not ours to give, or that this user namespace lacks. */
static bool is_forbidden(void)
{
    return errno == EPERM || errno == EINVAL;
}

bool rights_apply(const struct rights *rights, int descriptor, const char *path,
                  struct error *error)
{
    bool group_matters = (rights->mode >> 3 & S_IRWXO) != (rights->mode & S_IRWXO);
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return file_error(error, "examine", path);
    if (status.st_gid != rights->group && fchown(descriptor, (uid_t)-1, rights->group) != 0 &&
        (group_matters || !is_forbidden()))
        return file_error(error, "keep the cache's group on", path);
    if ((rights->acl.size &&
         fsetxattr(descriptor, ACL_ATTRIBUTE, rights->acl.data, rights->acl.size, 0) != 0) ||
        ((status.st_mode & 0777) != rights->mode && fchmod(descriptor, rights->mode) != 0) ||
        (status.st_uid != rights->owner && fchown(descriptor, rights->owner, (gid_t)-1) != 0 &&
         !is_forbidden()))
        return file_error(error, "keep the cache's rights on", path);
    return true;
}
