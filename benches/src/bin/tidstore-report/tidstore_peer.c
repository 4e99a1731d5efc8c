/* Times PostgreSQL's own TidStore, and a bsearch'd array, from inside a server. postgres.rs builds and calls it. */
#include "postgres.h"

#include <time.h>

#include "access/tidstore.h"
#include "fmgr.h"
#include "utils/builtins.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(tidstore_peer);

typedef struct Shape
{
	int			blocks, dead, step, dirty_every;
	OffsetNumber offsets[MaxOffsetNumber];
} Shape;

static int
by_position(const void *a, const void *b)
{
	int64		x = ((int64) ItemPointerGetBlockNumberNoCheck(a) << 16) | ItemPointerGetOffsetNumberNoCheck(a);
	int64		y = ((int64) ItemPointerGetBlockNumberNoCheck(b) << 16) | ItemPointerGetOffsetNumberNoCheck(b);

	return (x > y) - (x < y);
}

static double
cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

/* The same TIDs as Shape::probes. */
static ItemPointer
make_probes(const Shape *shape, bool shuffled, int count)
{
	ItemPointer probes = palloc(sizeof(ItemPointerData) * count);
	uint64		state = 1, slots = shape->dead * shape->step;

	for (uint64 i = 0; i < count; i++)
	{
		uint64		n;

		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		n = (shuffled ? state >> 24 : i) % (shape->blocks * slots);
		ItemPointerSet(&probes[i], n / slots, 1 + n % slots);
	}
	return probes;
}

/* Arguments: blocks, dead, step, dirty_every, whether to use the array, ordered probes, shuffled probes. */
Datum
tidstore_peer(PG_FUNCTION_ARGS)
{
	Shape		shape = {PG_GETARG_INT32(0), PG_GETARG_INT32(1), PG_GETARG_INT32(2), PG_GETARG_INT32(3)};
	bool		use_array = PG_GETARG_BOOL(4);
	Size		tids = (Size) ((shape.blocks - 1) / shape.dirty_every + 1) * shape.dead, filled = 0;
	TidStore   *store = TidStoreCreateLocal(1024L * 1024 * 1024, true);
	ItemPointer array = use_array ? palloc_extended(sizeof(ItemPointerData) * tids, MCXT_ALLOC_HUGE) : NULL;
	uint64		hits[2];
	double		start, build_ns, lookup_ns[2];

	for (int i = 0; i < shape.dead; i++)
		shape.offsets[i] = 1 + i * shape.step;
	start = cpu_ns();
	for (int block = 0; block < shape.blocks; block += shape.dirty_every)
		if (use_array)
			for (int i = 0; i < shape.dead; i++)
				ItemPointerSet(&array[filled++], block, shape.offsets[i]);
		else
			TidStoreSetBlockOffsets(store, block, shape.offsets, shape.dead);
	build_ns = (cpu_ns() - start) / tids;

	for (int shuffled = 0; shuffled < 2; shuffled++)
	{
		int			count = PG_GETARG_INT32(5 + shuffled);
		ItemPointer probes = make_probes(&shape, shuffled, count);
		uint64		found = 0;

		start = cpu_ns();
		if (use_array)
			for (int i = 0; i < count; i++)
				found += bsearch(&probes[i], array, tids, sizeof(ItemPointerData), by_position) != NULL;
		else
			for (int i = 0; i < count; i++)
				found += TidStoreIsMember(store, &probes[i]);
		lookup_ns[shuffled] = (cpu_ns() - start) / count;
		hits[shuffled] = found;
	}
	PG_RETURN_TEXT_P(cstring_to_text(psprintf(
		"figures %zu %f %f %f " UINT64_FORMAT " " UINT64_FORMAT " end",
		use_array ? tids * sizeof(ItemPointerData) : TidStoreMemoryUsage(store),
		build_ns, lookup_ns[0], lookup_ns[1], hits[0], hits[1])));
}
