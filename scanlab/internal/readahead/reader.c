#include "reader.h"

static OUT_OF_LINE bool next_block_in_range(struct reader *reader, uint32_t *block)
{
	if (reader->next == reader->end)
		return false;
	*block = reader->next++;
	return true;
}

static OUT_OF_LINE bool pin_next_block(struct page_source *source, uint32_t *buffer)
{
	struct reader *reader = (struct reader *)source;
	uint32_t block;

	return next_block_in_range(reader, &block) &&
	       (pool_pin(reader->pool, block, buffer, &reader->stats) ||
	        pool_read(reader->pool, buffer, 1, &reader->stats));
}

ALWAYS_INLINE struct queued *queue_at(struct reader *reader, int i)
{
	return &reader->queue[(reader->oldest + i) % QUEUE_SIZE];
}

// Pins the pending blocks. Consecutive misses will share a read, and each hit shortens the
// distance by one.
static OUT_OF_LINE void pin_pending(struct reader *reader)
{
	struct queued *read = NULL;

	for (; reader->pending_count > 0; reader->pending_count--) {
		struct queued *entry = queue_at(reader, reader->queued++);

		entry->to_read = 0;
		if (pool_pin(reader->pool, reader->pending_first++, &entry->buffer, &reader->stats)) {
			read = NULL;
			reader->distance -= reader->distance > 1;
		} else {
			read = read != NULL ? read : entry;
			read->to_read++;
		}
	}
}

// Takes blocks from the callback until the stream is its distance ahead of the scan.
static OUT_OF_LINE void look_ahead(struct reader *reader)
{
	uint32_t block;
	bool more = true;

	while (reader->queued + reader->pending_count < reader->distance &&
	       (more = reader->next_block(reader, &block))) {
		if (reader->pending_count > 0 && block != reader->pending_first + reader->pending_count)
			pin_pending(reader);
		if (reader->pending_count++ == 0)
			reader->pending_first = block;
	}

	// While the queue still has pages, wait for more blocks, so that the read can be larger.
	if (reader->queued == 0 || !more)
		pin_pending(reader);
}

// Reads the blocks at the head of the queue, and doubles the distance.
static OUT_OF_LINE bool read_oldest(struct reader *reader)
{
	int count = queue_at(reader, 0)->to_read;
	uint32_t buffers[MAX_COMBINED];

	for (int i = 0; i < count; i++)
		buffers[i] = queue_at(reader, i)->buffer;
	reader->distance = 2 * reader->distance < MAX_COMBINED ? 2 * reader->distance : MAX_COMBINED;
	return pool_read(reader->pool, buffers, count, &reader->stats);
}

ALWAYS_INLINE bool advance_by_queue(struct reader *reader, uint32_t *buffer)
{
	if (reader->queued == 0)
		look_ahead(reader);
	if (reader->queued == 0 || (queue_at(reader, 0)->to_read > 0 && !read_oldest(reader)))
		return false;
	*buffer = queue_at(reader, 0)->buffer;
	reader->oldest++;
	reader->queued--;
	look_ahead(reader);
	return true;
}

// While every block hits, the queue is one buffer, which can be replaced where it stands.
ALWAYS_INLINE bool fits_fast_path(struct reader *reader)
{
	return reader->distance == 1 && reader->queued == 1 && reader->pending_count == 0 &&
	       queue_at(reader, 0)->to_read == 0;
}

ALWAYS_INLINE void advance_in_place(struct reader *reader, uint32_t *buffer)
{
	struct queued *only = queue_at(reader, 0);
	uint32_t block;

	*buffer = only->buffer;
	if (unlikely(!reader->next_block(reader, &block))) {
		reader->queued = 0;
		reader->on_fast_path = false;
	} else if (unlikely(!pool_pin(reader->pool, block, &only->buffer, &reader->stats))) {
		only->to_read = 1;
		reader->on_fast_path = false;
	}
}

ALWAYS_INLINE bool pin_next(struct page_source *source, uint32_t *buffer, bool fast_path,
                            bool prefetching)
{
	struct reader *reader = (struct reader *)source;

	if (fast_path && likely(reader->on_fast_path))
		advance_in_place(reader, buffer);
	else if (!advance_by_queue(reader, buffer))
		return false;
	else if (fast_path)
		reader->on_fast_path = fits_fast_path(reader);

	if (prefetching && reader->queued > 0)
		prefetch(buffer_page(&reader->pool->table, queue_at(reader, 0)->buffer));
	return true;
}

static OUT_OF_LINE bool pin_next_stream(struct page_source *source, uint32_t *buffer)
{
	return pin_next(source, buffer, false, false);
}

static OUT_OF_LINE bool pin_next_fast(struct page_source *source, uint32_t *buffer)
{
	return pin_next(source, buffer, true, false);
}

static OUT_OF_LINE bool pin_next_prefetch(struct page_source *source, uint32_t *buffer)
{
	return pin_next(source, buffer, false, true);
}

static OUT_OF_LINE bool pin_next_fast_prefetch(struct page_source *source, uint32_t *buffer)
{
	return pin_next(source, buffer, true, true);
}

void reader_init(struct reader *reader, enum reader_kind kind)
{
	static const struct page_source sources[] = {
	    [BLOCK] = {pin_next_block},
	    [STREAM] = {pin_next_stream},
	    [STREAM_FAST] = {pin_next_fast},
	    [STREAM_PREFETCH] = {pin_next_prefetch},
	    [STREAM_FAST_PREFETCH] = {pin_next_fast_prefetch},
	};

	*reader = (struct reader){
	    .source = sources[kind],
	    .next_block = next_block_in_range,
	    .distance = 1,
	};
}
