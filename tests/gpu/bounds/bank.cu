// Prints what the driver puts in the two slots of constant bank 0 that sass/arch.c takes for the
// addresses of the bank and of the parameters, in every kind of launch. It is for sm_90.
#include <cstdio>
#include <set>

constexpr int BANK_SLOT = 0xc0, PARAMETERS_SLOT = 0x198, FIRST_PARAMETER = 0x210, LAUNCHES = 3000;

template <int WORDS> struct Words {
    long long at[WORDS];
};

struct Seen {
    long long bank, parameters, address;
};

// An index that the compiler cannot see reaches the slots below the parameters.
template <int WORDS>
__global__ void look(const __grid_constant__ Words<WORDS> words, int first, Seen *seen)
{
    *seen = {words.at[first + BANK_SLOT / 8], words.at[first + PARAMETERS_SLOT / 8],
             (long long)&words};
}

static void expect(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorName(status));
        exit(1);
    }
}

template <int WORDS> void launch(const char *name, cudaLaunchAttribute attribute, bool in_graph)
{
    cudaLaunchConfig_t config = {2, 1, 0, cudaStreamPerThread, &attribute, 1};
    std::set<long long> distances;
    cudaGraphExec_t runnable;
    cudaGraph_t graph;
    int misplaced = 0;
    Seen *seen;

    expect(cudaMallocHost(&seen, LAUNCHES * sizeof(*seen)));
    if (in_graph)
        expect(cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < LAUNCHES; i++)
        expect(cudaLaunchKernelEx(&config, look<WORDS>, Words<WORDS>{}, -FIRST_PARAMETER / 8,
                                  seen + i));
    if (in_graph) {
        expect(cudaStreamEndCapture(config.stream, &graph));
        expect(cudaGraphInstantiate(&runnable, graph));
        expect(cudaGraphLaunch(runnable, config.stream));
    }
    expect(cudaDeviceSynchronize());
    for (int i = 0; i < LAUNCHES; i++) {
        distances.insert(seen[i].parameters - seen[i].bank);
        misplaced += seen[i].parameters != seen[i].address;
    }
    for (long long distance : distances)
        printf("%s %#llx %d\n", name, distance, misplaced);
}

int main()
{
    cudaLaunchAttribute plain = {}, cluster = {}, cooperative = {}, early = {};

    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {2, 1, 1};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    for (bool in_graph : {false, true}) {
        launch<4>("small", plain, in_graph);
        launch<1000>("large", plain, in_graph);
        launch<100>("cluster", cluster, in_graph);
        launch<100>("cooperative", cooperative, in_graph);
        launch<100>("early", early, in_graph);
    }
}
