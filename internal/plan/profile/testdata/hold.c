// Holds so many MiB for so many milliseconds.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
	size_t size = (size_t)atoi(argv[1]) << 20;
	volatile char *bytes = malloc(size);
	for (size_t i = 0; i < size; i += 64)
		bytes[i] = 1;
	usleep(1000 * atoi(argv[2]));
	return 0;
}
