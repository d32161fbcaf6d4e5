// select * from accounts, as far as the send buffer. Each row takes five allocations: one for its
// message, and one for the text of each column.
#include "plan.h"

enum { MESSAGE_BYTES = 1024, INTEGER_TEXT_BYTES = 12 };

struct message {
	uint8_t *bytes;
	size_t length;
};

static OUT_OF_LINE char *integer_output(struct region *region, datum value)
{
	char *text = region_alloc(region, INTEGER_TEXT_BYTES), *end = text;
	char reversed[INTEGER_TEXT_BYTES];
	uint32_t rest = value < 0 ? -value : value;
	int digits = 0;

	do
		reversed[digits++] = '0' + rest % 10;
	while ((rest /= 10) > 0);
	if (value < 0)
		*end++ = '-';
	while (digits > 0)
		*end++ = reversed[--digits];
	*end = '\0';
	return text;
}

static OUT_OF_LINE char *text_output(struct region *region, datum value)
{
	struct text stored = varlena_text((const uint8_t *)value);
	char *text = memcpy(region_alloc(region, stored.length + 1), stored.bytes, stored.length);

	text[stored.length] = '\0';
	return text;
}

static OUT_OF_LINE void append(struct message *message, const void *bytes, size_t length)
{
	memcpy(message->bytes + message->length, bytes, length);
	message->length += length;
}

// In place of a socket there is a checksum: the sum of each message's words times odd weights,
// which doesn't depend on the order of the rows.
static OUT_OF_LINE void send_message(struct client *client, const struct message *message)
{
	if (client->filled + message->length + sizeof(uint64_t) > SEND_BUFFER_BYTES)
		client->filled = 0;

	uint8_t *sent = memcpy(client->buffer + client->filled, message->bytes, message->length);
	uint64_t checksum = 0;

	memset(sent + message->length, 0, sizeof(uint64_t));
	for (size_t i = 0; i < message->length; i += sizeof(uint64_t))
		checksum += load64(sent + i) * (i + 1);
	client->checksum += checksum;
	client->filled += message->length;
	client->rows++;
}

// The message is the body of the protocol's DataRow.
static OUT_OF_LINE void print_tuple(struct plan *plan, struct slot *slot)
{
	struct region *region = &plan->regions[QUERY_REGION];
	struct message message = {region_alloc(region, MESSAGE_BYTES), 0};
	uint16_t columns = __builtin_bswap16(ACCOUNT_COLUMNS);

	slot_fetch_columns(slot, ACCOUNT_COLUMNS);
	append(&message, &columns, sizeof columns);
	for (int i = 0; i < ACCOUNT_COLUMNS; i++) {
		char *text = (i == FILLER ? text_output : integer_output)(region, slot->values[i]);
		size_t length = strlen(text);
		uint32_t prefix = __builtin_bswap32(length);

		append(&message, &prefix, sizeof prefix);
		append(&message, text, length);
		region_free(text);
	}
	send_message(&plan->client, &message);
	region_free(message.bytes);
}

OUT_OF_LINE void select_rows(struct plan *plan, uint32_t rows, bool last)
{
	struct slot *slot;

	for (rows += last; rows > 0 && (slot = scan_relation(plan, &plan->accounts)) != NULL; rows--)
		print_tuple(plan, slot);
}
