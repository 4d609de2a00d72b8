/* The scheduler model, one pass at a time. See ../controller.py. */
#ifndef SWHEN_CONTROLLER_H
#define SWHEN_CONTROLLER_H

#include "rollout.h"

typedef struct {
	RollOut state;
	Table run_times; /* For each task: as good as endless, and zero once it is said to have ended. */
	bool has_ends;
} Controller;

/* It returns false, and `schedule` -1, for want of memory. */
bool open_controller(Controller *self, Problem *problem);
void close_controller(Controller *self);
void end_task(Controller *self, Int task);
bool has_room(Controller *self, Int now, Int entry);
void keep_only_running(Controller *self);

/* Returns the index of the first run that it has added to the problem's. */
Int schedule(Controller *self, Int now, Table queue, bool backfills);

#endif
