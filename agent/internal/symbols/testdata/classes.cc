// Namespaces, templates, overloads and lambdas, to be named. It is never run.
static volatile long sink;

namespace store
{

template <typename T> struct Heap {
	T peek(T n)
	{
		return sink * n;
	}
	__attribute__((noipa)) T scan(T n)
	{
		return peek(n) + 1;
	}
};

__attribute__((noipa)) long insert(long n)
{
	auto twice = [](long m) __attribute__((noipa))
	{
		return Heap<long>().peek(m) * 2;
	};
	return twice(n) + 1;
}

__attribute__((noipa)) long insert(const char *text)
{
	return text[sink];
}

} // namespace store

int main(int argc, char **argv)
{
	return store::Heap<int>().scan(argc) + store::Heap<long>().scan(argc) + store::insert(argc) +
	       store::insert(argv[0]);
}
