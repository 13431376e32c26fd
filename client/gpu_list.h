/* The box's GPUs and who has them, as a table or JSON. */
#pragma once

#include "client/command.h"

/* Prints in the form that the call asks for, and says what is wrong with the driver. */
void gpu_list_print(struct call *call, const GpuList *list);
