//go:build rc && cgo && linux

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#include "shim.h"

#define SG_DEFINE(name, version) __typeof__(name) *p_##name;
SG_VERBS(SG_DEFINE)
SG_CM(SG_DEFINE)
SG_DEFINE(rdma_init_qp_attr, )

// libibverbs exports two ABIs under the same names, so the version is named.
#define SG_FIND(name, version)                            \
	if (!(p_##name = dlvsym(library, #name, version))) \
		goto failed;

int sg_load(char *why, size_t why_bytes)
{
	void *library = dlopen("libibverbs.so.1", RTLD_NOW);
	if (!library)
		goto failed;
	SG_VERBS(SG_FIND)

	library = dlopen("librdmacm.so.1", RTLD_NOW);
	if (!library)
		goto failed;
	SG_CM(SG_FIND)
	p_rdma_init_qp_attr = dlvsym(library, "rdma_init_qp_attr", "RDMACM_1.2");
	return 0;

failed:
	snprintf(why, why_bytes, "%s", dlerror());
	return -1;
}
