#include "common/parcel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct letter {
    struct iovec content;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void open_letter(struct letter *letter, void *content, size_t size)
{
    *letter = (struct letter){.content = {content, size}};
    letter->header = (struct msghdr){.msg_iov = &letter->content,
                                     .msg_iovlen = 1,
                                     .msg_control = letter->control,
                                     .msg_controllen = sizeof(letter->control)};
}

struct sockaddr_un parcel_address(const char *prefix, const uint8_t *name, size_t name_size)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    bytes_to_hex(name, name_size, stpcpy(address.sun_path + 1, prefix));
    return address;
}

void parcel_send(int socket, struct sockaddr_un *to, socklen_t to_size, const void *content,
                 size_t size, int file)
{
    struct letter letter;
    struct cmsghdr *rights = (struct cmsghdr *)letter.control;

    open_letter(&letter, (void *)content, size);
    letter.header.msg_name = to;
    letter.header.msg_namelen = to_size;
    rights->cmsg_len = CMSG_LEN(sizeof(file));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &file, sizeof(file));
    (void)sendmsg(socket, &letter.header, MSG_NOSIGNAL);
}

int parcel_receive(int socket, void *content, size_t size)
{
    struct letter letter;
    int file = -1;

    open_letter(&letter, content, size);

    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &letter.header, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&letter.header) : NULL;

    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(rights), sizeof(file));
    if (file < 0 || (size_t)count == size)
        return file;
    (void)close(file);
    return -1;
}
