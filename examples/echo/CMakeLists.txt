molt_own_module(echo SOURCES echo.cpp)
