molt_own_module(notes SOURCES notes.cpp)
