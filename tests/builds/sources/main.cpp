void RunKernels();

int main() { RunKernels(); }
