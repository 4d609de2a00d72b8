"""`swhen run`: the process that starts a malleable program, and moves it from size to size.

It alone talks to the daemon and to Slurm, so neither can stall the program or bring it down. A
*launch* is one start of its ranks. The lowest of them on this host connects to the SOCK_SEQPACKET
socket named by SWHEN_RUN=HOST:PATH, says `hello RANKS`, and passes each order on to the others:

    order           answer
    run ITERATION                                   compute; that many iterations are done
    measure         report ITERATIONS SECONDS MEAN MOST EFFICIENCY LEFT
    pause           paused ITERATION                wait for further orders
    save FOLDER     done | failed WHY
    load FOLDER     done | failed WHY
    accept          port NAME, then done | failed WHY      take the state over
    connect NAME    done | failed WHY                      hand the state over
    leave                                           end, with status 0

`job_nodes` holds the job's nodes and its companions, `launchers` builds the command that starts a
launch on them, and `migration` moves the state from one launch to the next.

A running launch looks for orders at each synchronisation point. A report covers the time since
`run`: MEAN and MOST are over the ranks' seconds outside MPI, EFFICIENCY is the caller's own figure,
and LEFT counts iterations. The last two are negative if unknown.
"""
