// Everything that differs between HotSpot versions, filled once at start and then constant.
#pragma once

#include "agent/hotspot/vm_structs.h"
#include "native/base/error.h"

// An offset, size, constant or static field's address. Each row gives the member, whether every JVM
// must have it, and the names that it has had (see vm_structs_find). An absent one is
// LAYOUT_ABSENT.
// clang-format off
#define LAYOUT_VALUES(X) \
    X(thread_anchor, true, "JavaThread::_anchor") \
    X(thread_state, true, "JavaThread::_thread_state") \
    X(thread_os_thread, true, "JavaThread::_osthread", "Thread::_osthread") \
    X(thread_deoptimized_frames, true, "JavaThread::_vframe_array_head") \
    X(deopt_original, true, "vframeArray::_original") \
    X(deopt_caller, true, "vframeArray::_caller") \
    X(deopt_count, true, "vframeArray::_frames") \
    X(deopt_size, true, "sizeof vframeArray") \
    X(deopt_element_size, true, "sizeof vframeArrayElement") \
    X(deopt_element_method, true, "vframeArrayElement::_method") \
    X(deopt_element_bci, true, "vframeArrayElement::_bci") \
    X(os_thread_id, true, "OSThread::_thread_id") \
    X(state_in_vm, true, "const _thread_in_vm") \
    X(anchor_sp, true, "JavaFrameAnchor::_last_Java_sp") \
    X(anchor_pc, true, "JavaFrameAnchor::_last_Java_pc") \
    X(anchor_fp, true, "JavaFrameAnchor::_last_Java_fp") \
    X(call_wrapper_anchor, true, "JavaCallWrapper::_anchor") \
    X(call_wrapper_slot, true, "const frame::entry_frame_call_wrapper_offset") \
    X(call_stub_return, true, "StubRoutines::_call_stub_return_address") \
    X(interpreter_queue, true, "AbstractInterpreter::_code") \
    X(queue_buffer, true, "StubQueue::_stub_buffer") \
    X(queue_limit, true, "StubQueue::_buffer_limit") \
    X(code_heap, false, "CodeCache::_heap") /* 8 */ \
    X(code_heaps, false, "CodeCache::_heaps") /* 9 and later */ \
    X(array_length, true, "GrowableArrayBase::_len", "GenericGrowableArray::_len") \
    X(array_data, true, "GrowableArray<int>::_data") \
    X(heap_memory, true, "CodeHeap::_memory") \
    X(heap_segment_map, true, "CodeHeap::_segmap") \
    X(heap_segment_shift, true, "CodeHeap::_log2_segment_size") \
    X(space_low, true, "VirtualSpace::_low") \
    X(space_high, true, "VirtualSpace::_high") \
    X(block_used, true, "HeapBlock::Header::_used") \
    X(block_size, true, "sizeof HeapBlock") \
    X(blob_name, true, "CodeBlob::_name") \
    X(blob_size, true, "CodeBlob::_size") \
    X(blob_frame_words, true, "CodeBlob::_frame_size") \
    X(blob_frame_complete, true, "CodeBlob::_frame_complete_offset") \
    X(blob_kind, false, "CodeBlob::_kind") /* 23 and later */ \
    X(blob_kind_nmethod, false, "const CodeBlobKind::Nmethod") \
    X(blob_code_offset, false, "CodeBlob::_code_offset") /* 8, 23 and later */ \
    X(blob_code_begin, false, "CodeBlob::_code_begin") /* between those */ \
    X(blob_mutable_data, false, "CodeBlob::_mutable_data") /* 25 */ \
    X(blob_relocation_size, false, "CodeBlob::_relocation_size") \
    X(nmethod_method, true, "nmethod::_method", "CompiledMethod::_method") \
    X(nmethod_compile_id, true, "nmethod::_compile_id") \
    X(nmethod_level, true, "nmethod::_comp_level") \
    X(nmethod_stub_offset, true, "nmethod::_stub_offset") \
    X(nmethod_original_pc, true, "nmethod::_orig_pc_offset") \
    X(nmethod_deopt_offset, false, "nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset") \
    X(nmethod_deopt_mh_offset, false, "nmethod::_deopt_mh_handler_offset", "nmethod::_deoptimize_mh_offset") \
    X(nmethod_deopt_begin, false, "CompiledMethod::_deopt_handler_begin") /* 9 to 22 */ \
    X(nmethod_deopt_mh_begin, false, "CompiledMethod::_deopt_mh_handler_begin") \
    X(nmethod_immutable_data, false, "nmethod::_immutable_data") /* 23 and later */ \
    X(nmethod_pcs_offset, true, "nmethod::_scopes_pcs_offset") \
    X(nmethod_pcs_end_offset, true, "nmethod::_dependencies_offset", "nmethod::_scopes_data_offset") \
    X(nmethod_scopes_offset, false, "nmethod::_scopes_data_offset") \
    X(nmethod_scopes_begin, false, "CompiledMethod::_scopes_data_begin") /* 9 to 22 */ \
    X(nmethod_metadata_offset, false, "nmethod::_metadata_offset") /* to 22 */ \
    X(pc_desc_pc, true, "PcDesc::_pc_offset") \
    X(pc_desc_scope, true, "PcDesc::_scope_decode_offset") \
    X(pc_desc_size, true, "sizeof PcDesc") \
    X(method_const, true, "Method::_constMethod") \
    X(method_code, true, "Method::_code") \
    X(method_access, true, "Method::_access_flags") \
    X(const_pool, true, "ConstMethod::_constants") \
    X(const_flags, true, "ConstMethod::_flags._flags", "ConstMethod::_flags") \
    X(const_code_size, true, "ConstMethod::_code_size") \
    X(const_name_index, true, "ConstMethod::_name_index") \
    X(const_signature_index, true, "ConstMethod::_signature_index") \
    X(const_size, true, "sizeof ConstMethod") \
    X(const_has_lines, true, "const ConstMethodFlags::_misc_has_linenumber_table", "const ConstMethod::_has_linenumber_table") \
    X(pool_holder, true, "ConstantPool::_pool_holder") \
    X(pool_length, true, "ConstantPool::_length") \
    X(pool_size, true, "sizeof ConstantPool") \
    X(class_name, true, "Klass::_name") \
    X(class_pool, true, "InstanceKlass::_constants") \
    X(class_instance_size, false, "Klass::_layout_helper") \
    X(narrow_base, false, "CompressedOops::_base", "CompressedOops::_narrow_oop._base") \
    X(narrow_shift, false, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift") \
    X(symbol_length, true, "Symbol::_length") \
    X(symbol_body, true, "Symbol::_body") \
    X(flags, true, "JVMFlag::flags", "Flag::flags") \
    X(flag_count, true, "JVMFlag::numFlags", "Flag::numFlags") \
    X(flag_size, true, "sizeof JVMFlag", "sizeof Flag") \
    X(flag_name, true, "JVMFlag::_name", "Flag::_name") \
    X(flag_address, true, "JVMFlag::_addr", "Flag::_addr") \
    X(flag_origin, true, "JVMFlag::_flags", "Flag::_flags")
// clang-format on

#define LAYOUT_ABSENT INTPTR_MIN

struct layout {
#define X(member, ...) intptr_t member;
    LAYOUT_VALUES(X)
#undef X

    // What the tables do not say.
    unsigned frame_complete_size; // bytes
    int interpreter_bcp_slot;     // words from fp; the fixed frame ends one below it
    uint8_t stream_bias;          // added to each byte of a compressed stream
    bool has_continuations;
};

// Fails, naming what is missing, for a JVM that we cannot walk.
bool layout_init(struct layout *layout, const struct vm_structs *structs, int java_version,
                 struct error *error);

// Returns where the JVM keeps a boolean -XX flag, or NULL.
bool *layout_find_flag(const struct layout *layout, const char *name, bool *is_default);

static inline bool layout_has(intptr_t value) {
    return value != LAYOUT_ABSENT;
}
