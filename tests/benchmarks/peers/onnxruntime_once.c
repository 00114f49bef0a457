// Runs MobileNetV2 once on one thread of ONNX Runtime, as `opdock run` would.
// Usage: onnxruntime_once LIBRARY MODEL INPUT OUTPUT, of which the last two hold bare float32.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 3 * 224 * 224, CLASSES = 1000 };

static const OrtApi *api;

static void require(int condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "onnxruntime_once: %s\n", what);
  exit(1);
}

static void check(const OrtStatus *status) {
  require(!status, status ? api->GetErrorMessage(status) : "");
}

int main(int argc, char **argv) {
  require(argc == 5, "it takes LIBRARY MODEL INPUT OUTPUT");
  void *library = dlopen(argv[1], RTLD_LAZY);
  require(library != NULL, "the library does not load");
  const OrtApiBase *(*entry)(void) = (const OrtApiBase *(*)(void))dlsym(library, "OrtGetApiBase");
  api = entry()->GetApi(ORT_API_VERSION);
  require(api != NULL, "the library is older than the header");
  OrtEnv *environment;
  OrtSessionOptions *options;
  OrtSession *session;
  OrtMemoryInfo *memory;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "once", &environment));
  check(api->DisableTelemetryEvents(environment));
  check(api->CreateSessionOptions(&options));
  check(api->SetIntraOpNumThreads(options, 1));
  check(api->CreateSession(environment, argv[2], options, &session));
  check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));

  static float image[PIXELS];
  FILE *input = fopen(argv[3], "rb");
  require(input && fread(image, sizeof image, 1, input) == 1 && fclose(input) == 0,
          "the input cannot be read");
  OrtValue *x;
  OrtValue *y = NULL;
  void *scores;
  check(api->CreateTensorWithDataAsOrtValue(memory, image, sizeof image,
                                            (const int64_t[]){1, 3, 224, 224}, 4,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  check(api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){x}, 1,
                 (const char *[]){"y"}, 1, &y));
  check(api->GetTensorMutableData(y, &scores));
  FILE *output = fopen(argv[4], "wb");
  require(output && fwrite(scores, CLASSES * sizeof(float), 1, output) == 1 && fclose(output) == 0,
          "the output cannot be written");
  return 0;
}
