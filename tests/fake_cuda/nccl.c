/* A FAKE libnccl that sums host memory among the threads of one process; see fault.h. */
#include <nccl.h>
#include <pthread.h>

#include "tests/fake_cuda/fault.h"

#define RANKS_MAX 64
#define WRONG_ELEMENT 4321

struct ncclComm {
    int rank;
    int size;
    int polls_left; /* until the last call is complete */
    bool has_reduced;
    const float *input;
};

static struct ncclComm ranks[RANKS_MAX];
static pthread_barrier_t barrier;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int joined;

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclSystemError ? "unhandled system error" : "fake error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = (ncclUniqueId){"fake"};
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config)
{
    if (config->blocking || nranks > RANKS_MAX || !streq(commId.internal, "fake"))
        return ncclInvalidArgument;
    pthread_mutex_lock(&lock);
    if (joined++ == 0)
        pthread_barrier_init(&barrier, NULL, nranks);
    pthread_mutex_unlock(&lock);

    ranks[rank] = (struct ncclComm){.rank = rank, .size = nranks, .polls_left = 3};
    *comm = &ranks[rank];
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    if (comm->polls_left && !fault_strikes("connect_hang", comm->rank))
        comm->polls_left--;
    if (comm->polls_left)
        *asyncError = ncclInProgress;
    else if (comm->has_reduced && fault_strikes("link_error", comm->rank))
        *asyncError = ncclSystemError;
    else
        *asyncError = ncclSuccess;
    return ncclSuccess;
}

static void sum_inputs(const struct ncclComm *comm, float *sums, size_t count)
{
    memset(sums, 0, count * sizeof *sums);
    for (int rank = 0; rank < comm->size; rank++)
        for (size_t i = 0; i < count; i++)
            sums[i] += ranks[rank].input[i];
    if (fault_strikes("wrong_sum", comm->rank))
        sums[WRONG_ELEMENT]++;
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    if (comm->polls_left || datatype != ncclFloat || op != ncclSum)
        return ncclInvalidUsage;
    comm->input = sendbuff;
    pthread_barrier_wait(&barrier);
    sum_inputs(comm, recvbuff, count);
    pthread_barrier_wait(&barrier);
    comm->has_reduced = true;
    comm->polls_left = 2;
    return ncclInProgress;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    return ncclSuccess;
}
