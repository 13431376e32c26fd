/* GPUs and who has them, as a table or JSON. */
#pragma once

#include "client/command.h"

/*
 * Prints a list for each box in the form that the call asks for, and says what is wrong with their
 * drivers. In a `cluster`, GPUs and jobs are shown with their boxes.
 */
void gpu_list_print(struct call *call, GpuList *const *lists, size_t count, bool cluster);
