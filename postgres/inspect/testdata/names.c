// Preloaded into the program postgres, this asks the server's own functions for the name of each
// number, prints them in the format of the files in ../names, and exits before the server starts.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *pgstat_get_wait_event_type(unsigned info);
const char *pgstat_get_wait_event(unsigned info);
const char *GetBackendTypeDesc(unsigned type);

static int is_name(const char *text)
{
	return text && !strchr("<?", text[0]) && strncmp(text, "unknown", 7) &&
	       strcmp(text, "extension");
}

static void print_list(const char *title, const char *(*name_of)(unsigned), unsigned first)
{
	unsigned end = first + 256;

	while (end > first && !is_name(name_of(end - 1)))
		end--;
	printf("%s", title);
	for (unsigned number = first; number < end; number++)
		printf(",%s", is_name(name_of(number)) ? name_of(number) : "");
	printf("\n");
}

__attribute__((constructor)) static void print_names(void)
{
	static const unsigned classes[] = {1, 3, 5, 6, 8, 9, 10};

	for (size_t i = 0; i < sizeof(classes) / sizeof(classes[0]); i++) {
		unsigned first = classes[i] << 24;
		print_list(pgstat_get_wait_event_type(first), pgstat_get_wait_event, first);
	}
	print_list("backend_type", GetBackendTypeDesc, 0);
	exit(0);
}
