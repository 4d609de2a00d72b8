#include "schedule.h"

static uint32_t priority_of(uint8_t weight, uint16_t time)
{
    return (uint32_t)weight * ONE / time;
}

static uint32_t work_before(const struct schedule *schedule, int position)
{
    return position > 0 ? schedule->slots[position - 1].hi : 0;
}

static uint32_t weight_from(const struct schedule *schedule, int position)
{
    return position < schedule->length ? schedule->slots[position].lo : 0;
}

uint16_t zip_time(int64_t sum, uint32_t scale)
{
    uint64_t product;
    if (sum <= 0)
        return 1;
    if (__builtin_mul_overflow((uint64_t)sum, scale, &product) || product >> 32 > UINT16_MAX)
        return UINT16_MAX;
    return product >> 32 ? product >> 32 : 1;
}

struct offer schedule_offer(const struct schedule *schedule, uint8_t weight, uint16_t time)
{
    uint32_t priority = priority_of(weight, time);
    int position = 0;
    while (position < schedule->length && schedule->slots[position].priority >= priority)
        position++;
    uint64_t own = (uint64_t)weight * ONE * (time + work_before(schedule, position));
    return (struct offer){position, own + (uint64_t)time * weight_from(schedule, position)};
}

void schedule_insert(struct schedule *schedule, int position, uint32_t job, uint8_t weight,
                     uint16_t time, uint32_t alpha)
{
    uint16_t due = (alpha * time + ONE - 1) / ONE;
    struct slot *slots = schedule->slots;
    struct slot newcomer = {
        .job = job,
        .priority = priority_of(weight, time),
        .hi = work_before(schedule, position) + time,
        .lo = weight_from(schedule, position) + weight * ONE,
        .time = time,
        .due = due ? due : 1,
        .weight = weight,
    };
    for (int k = 0; k < position; k++)
        slots[k].lo += weight * ONE;
    for (int k = schedule->length++; k > position; k--) {
        slots[k] = slots[k - 1];
        slots[k].hi += time;
    }
    slots[position] = newcomer;
}

uint32_t schedule_work(struct schedule *schedule, uint32_t ticks)
{
    struct slot *head = schedule->slots;
    uint32_t left = head->due - head->work;
    uint32_t used = ticks < left ? ticks : left;
    head->work += used;
    head->lo -= used * head->priority;
    for (int k = 0; k < schedule->length; k++)
        schedule->slots[k].hi -= used;
    return used;
}

int schedule_find(const struct schedule *schedule, uint32_t job)
{
    for (int k = 0; k < schedule->length; k++)
        if (schedule->slots[k].job == job)
            return k;
    return -1;
}

void schedule_remove(struct schedule *schedule, int position)
{
    struct slot *slots = schedule->slots;
    uint32_t work = slots[position].hi - work_before(schedule, position);
    uint32_t weight = slots[position].lo - weight_from(schedule, position + 1);
    for (int k = 0; k < position; k++)
        slots[k].lo -= weight;
    schedule->length--;
    for (int k = position; k < schedule->length; k++) {
        slots[k] = slots[k + 1];
        slots[k].hi -= work;
    }
}
