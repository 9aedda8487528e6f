unsigned across(unsigned n);

int main(int argc, char **argv) { return across(argc); }
