add_library(molt_host STATIC)
target_include_directories(molt_host PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(molt_host PUBLIC molt::sdk Threads::Threads ${CMAKE_DL_LIBS})
molt_add_folders(.)
