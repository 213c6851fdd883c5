#include "cache/signer.h"
#include "tools/output.h"

static void print_key(json_t *result)
{
    say("Wrote the private key %s and the public key %s.pub", text_at(result, "file"),
        text_at(result, "file"));
    say("To trust it in a config file: %s = %s", rule_names[RULE_TRUST_SIGNER],
        text_at(result, "signer"));
}

static int run(const struct invocation *call)
{
    const char *path = option_value(call, OPTION_OUTPUT);
    struct public_key key;
    struct digest fingerprint;
    struct error error;

    if (!signer_generate(path, &key, &error) || !signer_fingerprint(&key, &fingerprint, &error))
        return fail(&error);
    output_result(
        call, json_pack("{so so}", "file", json_text(path), "signer", json_digest(&fingerprint)),
        print_key);
    return STATUS_OK;
}

const struct command keygen_command = {
    .name = "keygen",
    .summary = "make a key pair for signing bundles",
    .description =
        "Writes an Ed25519 private key to FILE and its public key to FILE.pub, and replaces\n"
        "neither. A key from `openssl genpkey -algorithm ed25519` serves as well.\n",
    .examples = "  $ warpguard keygen -o signer\n",
    .options = ALLOW(OUTPUT) | ALLOW(JSON),
    .required = ALLOW(OUTPUT),
    .run = run,
};
