#include "plugins/cpu/common/finish.h"

od_status finish_for_call(const od_epilogue *epilogue, od_compute *call, int64_t count,
                          finish *storage, const finish **out_finish) {
  *out_finish = NULL;
  if (!epilogue->channels) return OD_OK;
  OD_TRY(od_epilogue_check(epilogue, call, count));
  const od_tensor *const *inputs = call->inputs;
  *storage =
      (finish){.offsets = {epilogue->offsets[0], epilogue->offsets[1]},
               .scale = epilogue->is_scaled ? epilogue->scale : NULL,
               .shift = epilogue->bias_input ? inputs[epilogue->bias_input]->data : epilogue->shift,
               .residual = epilogue->residual_input ? inputs[epilogue->residual_input]->data : NULL,
               .output = call->outputs[0]->data,
               .channels = epilogue->channels,
               .lowest = epilogue->lowest,
               .highest = epilogue->highest};
  *out_finish = storage;
  return OD_OK;
}

static void finish_rows(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const finish terms = *(const finish *)context;
  for (int64_t i = begin * terms.channels; i < end * terms.channels;) {
    for (int64_t c = 0; c < terms.channels; c++, i++) {
      float y = terms.output[i];
      if (terms.scale) y = (y + terms.offsets[0][c] + terms.offsets[1][c]) * terms.scale[c];
      y += terms.shift[c];
      if (terms.residual) y += terms.residual[i];
      y = terms.lowest > y ? terms.lowest : y;
      terms.output[i] = terms.highest < y ? terms.highest : y;
    }
  }
}

od_status finish_afterwards(od_compute *call, const finish *terms) {
  return parallel_items(call, call->outputs[0]->count / terms->channels,
                        4 * (double)terms->channels, 0, finish_rows, terms);
}
