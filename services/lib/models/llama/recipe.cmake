# Read by llama-cpp-python's own CMakeLists.txt, after its project(). It makes the same libraries with less compiling.
# The compute kernels (ggml-cpu, ggml's core, any GPU backend) keep the maker's settings.

# Only llama.cpp's programs use common/ and its HTTP client. This hides the cache entry, which is forced on.
set(LLAMA_BUILD_COMMON OFF)

# Files with options of their own are never part of a unity build.
function(hearth_optimize target level)
    get_target_property(folder ${target} SOURCE_DIR)
    list(TRANSFORM ARGN PREPEND "${folder}/" OUTPUT_VARIABLE files)
    set_source_files_properties(${files} TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS ${level})
endfunction()

# Most of the time for a small file goes on its headers, which a unity build reads once for many.
function(hearth_unite target)
    get_target_property(folder ${target} SOURCE_DIR)
    file(GLOB files "${folder}/*.cpp")
    set_source_files_properties(${files} TARGET_DIRECTORY ${target} PROPERTIES SKIP_UNITY_BUILD_INCLUSION OFF)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 28)
    target_compile_options(${target} PRIVATE -O1)
endfunction()

function(hearth_tune)
    # This code loads a model and lays out its graphs, but for the files that loop over a vocabulary, a text or a mask.
    hearth_unite(llama)
    hearth_optimize(llama -O3 llama-sampler.cpp llama-grammar.cpp llama-vocab.cpp llama-kv-cache.cpp unicode.cpp)
    hearth_optimize(llama -O1 llama-kv-cache-dsv4.cpp) # a static function's name is another file's too
    hearth_optimize(ggml-base -O1 gguf.cpp ggml-opt.cpp)
    if(TARGET mtmd)
        hearth_unite(mtmd)
        hearth_optimize(mtmd -O3 mtmd-image.cpp)
        # Sound, video and the decoding of image files, none of which Hearth asks of llama.cpp.
        hearth_optimize(mtmd -Og mtmd-audio.cpp mtmd-helper.cpp mtmd-helper-gen.cpp mtmd-helper-video-ffmpeg.cpp)
    endif()
endfunction()

cmake_language(DEFER CALL hearth_tune)
