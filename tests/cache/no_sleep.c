/* Preload this to make every pause end at once. */
#include <time.h>
#include <unistd.h>

__attribute__((visibility("default"))) int nanosleep(const struct timespec *requested_time,
                                                     struct timespec *remaining)
{
    (void)requested_time;
    (void)remaining;
    return 0;
}

__attribute__((visibility("default"))) int usleep(useconds_t useconds)
{
    (void)useconds;
    return 0;
}
