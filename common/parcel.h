/* Passing a descriptor, with a few bytes, over a Unix socket. */
#ifndef WARPGUARD_COMMON_PARCEL_H
#define WARPGUARD_COMMON_PARCEL_H

#include <sys/socket.h>
#include <sys/un.h>

#include "common/bytes.h"

/* An abstract address, which leaves no file behind: `prefix`, and then `name` in hex. */
struct sockaddr_un parcel_address(const char *prefix, const uint8_t *name, size_t name_size);

/* `to` is NULL on a connection. Only the receiver learns of a failure. */
void parcel_send(int socket, struct sockaddr_un *to, socklen_t to_size, const void *content,
                 size_t size, int file);

/* Returns the descriptor, or -1 unless one came with exactly `size` bytes. */
MUST_CHECK int parcel_receive(int socket, void *content, size_t size);

#endif
