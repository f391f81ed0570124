// The process's HTTP endpoint. One thread reads all requests, and each whole one gets a thread.
#pragma once

#include "native/base/error.h"

// `address` is PORT, HOST:PORT or `off`. `token` may be NULL. It replaces the endpoint of before,
// if the new one can be had. One thread at a time may call.
bool http_serve(const char *address, const char *token, struct error *error);
