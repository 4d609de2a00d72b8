/* Times the MPI calls in which a rank can wait, through MPI's profiling interface. */
#include "swhen.h"

#define TIMED(name, parameters, ...)                    \
	int MPI_##name parameters                       \
	{                                               \
		swhen_enter_mpi();                      \
		int code = PMPI_##name(__VA_ARGS__);    \
		swhen_exit_mpi();                       \
		return code;                            \
	}

typedef MPI_Datatype Type;

/* The runs of parameters that MPI's calls are made of. */
#define SENT const void *out, int out_count, Type out_type
#define SENT_ out, out_count, out_type
#define SENT_EACH const void *out, const int out_counts[], const int out_starts[], Type out_type
#define SENT_EACH_ out, out_counts, out_starts, out_type
#define GOT void *in, int in_count, Type in_type
#define GOT_ in, in_count, in_type
#define GOT_EACH void *in, const int in_counts[], const int in_starts[], Type in_type
#define GOT_EACH_ in, in_counts, in_starts, in_type
#define TO int to, int to_tag
#define TO_ to, to_tag
#define FROM int from, int from_tag
#define FROM_ from, from_tag
#define REDUCED const void *out, void *in, int count, Type type, MPI_Op op
#define REDUCED_ out, in, count, type, op
#define REQUESTS int count, MPI_Request requests[]
#define REQUESTS_ count, requests

TIMED(Send, (SENT, TO, MPI_Comm comm), SENT_, TO_, comm)
TIMED(Ssend, (SENT, TO, MPI_Comm comm), SENT_, TO_, comm)
TIMED(Isend, (SENT, TO, MPI_Comm comm, MPI_Request *request), SENT_, TO_, comm, request)
TIMED(Recv, (GOT, FROM, MPI_Comm comm, MPI_Status *status), GOT_, FROM_, comm, status)
TIMED(Irecv, (GOT, FROM, MPI_Comm comm, MPI_Request *request), GOT_, FROM_, comm, request)
TIMED(Sendrecv, (SENT, TO, GOT, FROM, MPI_Comm comm, MPI_Status *status),
      SENT_, TO_, GOT_, FROM_, comm, status)
TIMED(Sendrecv_replace, (GOT, TO, FROM, MPI_Comm comm, MPI_Status *status),
      GOT_, TO_, FROM_, comm, status)
TIMED(Probe, (FROM, MPI_Comm comm, MPI_Status *status), FROM_, comm, status)
TIMED(Iprobe, (FROM, MPI_Comm comm, int *flag, MPI_Status *status), FROM_, comm, flag, status)

TIMED(Wait, (MPI_Request *request, MPI_Status *status), request, status)
TIMED(Waitall, (REQUESTS, MPI_Status statuses[]), REQUESTS_, statuses)
TIMED(Waitany, (REQUESTS, int *index, MPI_Status *status), REQUESTS_, index, status)
TIMED(Waitsome, (REQUESTS, int *ready, int indices[], MPI_Status statuses[]),
      REQUESTS_, ready, indices, statuses)
TIMED(Test, (MPI_Request *request, int *flag, MPI_Status *status), request, flag, status)
TIMED(Testall, (REQUESTS, int *flag, MPI_Status statuses[]), REQUESTS_, flag, statuses)
TIMED(Win_fence, (int assertion, MPI_Win window), assertion, window)

TIMED(Barrier, (MPI_Comm comm), comm)
TIMED(Bcast, (GOT, int root, MPI_Comm comm), GOT_, root, comm)
TIMED(Reduce, (REDUCED, int root, MPI_Comm comm), REDUCED_, root, comm)
TIMED(Allreduce, (REDUCED, MPI_Comm comm), REDUCED_, comm)
TIMED(Scan, (REDUCED, MPI_Comm comm), REDUCED_, comm)
TIMED(Exscan, (REDUCED, MPI_Comm comm), REDUCED_, comm)
TIMED(Reduce_scatter_block, (REDUCED, MPI_Comm comm), REDUCED_, comm)
TIMED(Gather, (SENT, GOT, int root, MPI_Comm comm), SENT_, GOT_, root, comm)
TIMED(Gatherv, (SENT, GOT_EACH, int root, MPI_Comm comm), SENT_, GOT_EACH_, root, comm)
TIMED(Scatter, (SENT, GOT, int root, MPI_Comm comm), SENT_, GOT_, root, comm)
TIMED(Scatterv, (SENT_EACH, GOT, int root, MPI_Comm comm), SENT_EACH_, GOT_, root, comm)
TIMED(Allgather, (SENT, GOT, MPI_Comm comm), SENT_, GOT_, comm)
TIMED(Allgatherv, (SENT, GOT_EACH, MPI_Comm comm), SENT_, GOT_EACH_, comm)
TIMED(Alltoall, (SENT, GOT, MPI_Comm comm), SENT_, GOT_, comm)
TIMED(Alltoallv, (SENT_EACH, GOT_EACH, MPI_Comm comm), SENT_EACH_, GOT_EACH_, comm)
TIMED(Neighbor_allgather, (SENT, GOT, MPI_Comm comm), SENT_, GOT_, comm)
TIMED(Neighbor_alltoall, (SENT, GOT, MPI_Comm comm), SENT_, GOT_, comm)
TIMED(Neighbor_alltoallv, (SENT_EACH, GOT_EACH, MPI_Comm comm), SENT_EACH_, GOT_EACH_, comm)
