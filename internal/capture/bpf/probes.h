// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// Which hits of a probe become samples, and what they weigh. A probe in the kernel runs its program
// for every process on the machine, and so does a counter on whole CPUs.

enum scope {
	SCOPE_OWNER, // the process that this very probe was placed for; a vfork child shares its probes
	SCOPE_FAMILY,
	SCOPE_CGROUP,
	SCOPE_MACHINE,
};

// Set by the loader.
const volatile enum scope watched;
const volatile u32 reader_pid; // sampling the reader would make more events for it to read
const volatile u64 every;
const volatile bool probes_kernel;

struct {
	MAP_PROPERTY(type, MAP_TYPE_CGROUP_ARRAY);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	u32 *value;
} cgroup SECTION(".maps");

// A weight is a word of the context, or 0, plus an offset; then perhaps what that points to; then
// its low bytes.
struct weight {
	s64 offset;
	u32 context_offset;
	u8 from_context, indirect, size, is_signed;
};

// By the index of the probe's site.
struct {
	MAP_PROPERTY(type, MAP_TYPE_ARRAY);
	MAP_PROPERTY(max_entries, 1);
	u32 *key;
	struct weight *value;
} weights SECTION(".maps");

INLINE bool is_watched(u32 pid, u32 owner)
{
	if (!pid || pid == reader_pid)
		return false;
	if (watched == SCOPE_OWNER)
		return pid == owner;
	if (watched == SCOPE_FAMILY)
		return is_in_family(current_task(), pid);
	return watched == SCOPE_MACHINE || in_cgroup(&cgroup, 0) == 1;
}

u64 hits;

INLINE bool is_due(void)
{
	return every == 1 || __sync_fetch_and_add(&hits, 1) % every == every - 1;
}

INLINE s64 weight_at(u32 site, const char *context)
{
	struct weight *weight = map_lookup(&weights, &site);
	if (!weight)
		return 0;
	u64 value = 0;
	if (weight->from_context)
		read_kernel(&value, sizeof value, context + (weight->context_offset & 0xffff));
	value += weight->offset;
	u32 size = ((weight->size - 1) & 7) + 1;
	if (weight->indirect) {
		u64 address = value;
		read_user(&value, size, address);
	}
	u32 unused = 64 - 8 * size;
	return weight->is_signed ? (s64)(value << unused) >> unused : value << unused >> unused;
}
