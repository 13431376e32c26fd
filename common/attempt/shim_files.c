/* What both a shim and the daemon do to an attempt's files. */
#include "common/attempt/shim_files.h"

#include "common/spec/launch_context.h"

void shim_files_empty_scratch(int dir_fd)
{
    unlinkat(dir_fd, LAUNCH_HEARTBEAT, 0);
    unlinkat(dir_fd, LAUNCH_SAVE_REQUEST, 0);
    unlinkat(dir_fd, LAUNCH_PROBE_SOCKET, 0);
    unlinkat(dir_fd, LAUNCH_EXEC_SOCKET, 0);
}
