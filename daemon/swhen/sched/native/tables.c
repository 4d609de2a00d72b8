/* Tables that grow during a roll-out. */
#include <stdlib.h>
#include <string.h>

#include "rollout.h"

/* Returns the first new row, which is left unset without `rows`. A borrowed table is copied. */
void *append(RollOut *self, Table *table, const void *rows, Int count)
{
	size_t row = (size_t)table->width * sizeof(Int);

	if (!table->capacity || table->rows + count > table->capacity) {
		Int capacity = 2 * (table->rows + count) + 16;
		Int *cells = realloc(table->capacity ? table->cells : NULL, (size_t)capacity * row);

		if (!cells)
			longjmp(self->out_of_memory, 1);
		if (!table->capacity && table->rows)
			memcpy(cells, table->cells, (size_t)table->rows * row);
		table->cells = cells;
		table->capacity = capacity;
	}
	Int *added = ROW(Int, *table, table->rows);
	table->rows += count;
	return rows && count ? memcpy(added, rows, (size_t)count * row) : added;
}

void fill(RollOut *self, Table *table, Int rows, Int width, Int value)
{
	table->rows = 0;
	table->width = width;
	Int *cells = append(self, table, NULL, rows);
	for (Int at = 0; at < rows * width; at++)
		cells[at] = value;
}

void insert_event(RollOut *self, Table *events, Event event)
{
	Event *place = append(self, events, NULL, 1);

	for (; place > (Event *)events->cells && place[-1].time > event.time; place--)
		place[0] = place[-1];
	*place = event;
}

static int by_time(const void *left, const void *right)
{
	Int a = ((const Event *)left)->time, b = ((const Event *)right)->time;

	return (a > b) - (a < b);
}

void sort_events(Table *events)
{
	if (events->rows)
		qsort(events->cells, (size_t)events->rows, sizeof(Event), by_time);
}
