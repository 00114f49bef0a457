#include "core/api/context.h"
#include "core/dispatch/call_services.h"
#include "core/op/node_view.h"
#include "core/planner/fusion.h"
#include "core/registry/registrar.h"
#include "core/tensor/plugin_references.h"
#include "opdock/tensor.h"

const od_host host_table = {
    .struct_size = sizeof(od_host),
    .abi_version = OD_ABI_VERSION,

    .register_op = host_register_op,
    .register_kernel = host_register_kernel,
    .register_device = host_register_device,

    .node_attr = host_node_attr,
    .node_input_shape = host_node_input_shape,
    .node_input_value = host_node_input_value,
    .node_output_shape = host_node_output_shape,
    .node_set_output_shape = host_node_set_output_shape,
    .node_declare_fault = host_node_declare_fault,
    .node_extension = host_node_extension,
    .node_share_resource = host_node_share_resource,

    .compute_output_shape = host_compute_output_shape,
    .compute_allocate_output = host_compute_allocate_output,
    .compute_set_output = host_compute_set_output,
    .compute_view_output = host_compute_view_output,
    .compute_take_input = host_compute_take_input,
    .compute_scratch = host_compute_scratch,
    .compute_thread_count = host_compute_thread_count,
    .compute_parallel_for = host_compute_parallel_for,
    .compute_check_cancelled = host_compute_check_cancelled,
    .compute_borrow = host_compute_borrow,
    .compute_wrap_object = host_compute_wrap_object,

    .tensor_allocate = host_tensor_allocate,
    .tensor_view = host_tensor_view,
    .tensor_move_to = host_tensor_move_to,
    .tensor_copy_elements = od_tensor_copy_elements,
    .tensor_zero = od_tensor_zero,
    .tensor_retain = host_tensor_retain,
    .tensor_release = host_tensor_release,

    .fusion_input = host_fusion_input,
    .fusion_output = host_fusion_output,
    .fusion_producer = host_fusion_producer,
    .fusion_reader_count = host_fusion_reader_count,
    .fusion_reader = host_fusion_reader,
    .fusion_claim = host_fusion_claim,
    .node_has_input = host_node_has_input,
    .compute_workspace = host_compute_workspace,
    .fusion_add = host_fusion_add,
    .fusion_replace = host_fusion_replace,
    .node_pack = host_node_pack,
    .node_schema = host_node_schema,
};
