#include "cache/signer.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/file.h"

enum {
    PEM_LIMIT_BYTES = 16 << 10,
};

static bool crypto_failure(const char *action, struct error *error)
{
    return error_set(error, REASON_CRYPTO, "OpenSSL could not %s with Ed25519", action);
}

static bool export_public(const EVP_PKEY *pair, struct public_key *key)
{
    size_t size = sizeof(key->bytes);

    return pair && EVP_PKEY_is_a(pair, "ED25519") &&
           EVP_PKEY_get_raw_public_key(pair, key->bytes, &size) == 1 && size == sizeof(key->bytes);
}

static bool write_pem(const char *path, const EVP_PKEY *pair, bool is_private, struct error *error)
{
    /* This kind of memory is wiped when it is freed. */
    BIO *memory = BIO_new(BIO_s_secmem());
    struct file_draft draft = {.descriptor = -1};
    char *text = NULL;
    bool encoded =
        memory && (is_private ? PEM_write_bio_PrivateKey(memory, pair, NULL, NULL, 0, NULL, NULL)
                              : PEM_write_bio_PUBKEY(memory, pair)) == 1;
    long size = encoded ? BIO_get_mem_data(memory, &text) : 0;
    bool ok = (size > 0 || crypto_failure("encode a key", error)) &&
              file_draft_begin(&draft, path, is_private ? 0600 : 0644, error) &&
              file_draft_append(&draft, (struct bytes){(uint8_t *)text, (size_t)size}, error) &&
              file_draft_commit(&draft, false, error);

    file_draft_discard(&draft);
    BIO_free(memory);
    return ok;
}

bool signer_generate(const char *path, struct public_key *key, struct error *error)
{
    char *public_path = text_format(error, "%s.pub", path);
    EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    bool ok = public_path && (export_public(pair, key) || crypto_failure("make a key", error)) &&
              write_pem(path, pair, true, error);

    if (ok && !write_pem(public_path, pair, false, error)) {
        unlink(path);
        ok = false;
    }
    EVP_PKEY_free(pair);
    free(public_path);
    return ok;
}

/* Without this, OpenSSL would stop a script to ask at the terminal. */
static int give_no_passphrase(char *passphrase, int size, int writing, void *context)
{
    (void)passphrase;
    (void)size;
    (void)writing;
    (void)context;
    return -1;
}

static EVP_PKEY *read_pem(const char *path, bool is_private, struct public_key *key,
                          struct error *error)
{
    struct buffer text = {0};
    EVP_PKEY *pair = NULL;

    if (!file_read(path, PEM_LIMIT_BYTES, &text, error))
        return NULL;

    BIO *memory = BIO_new_mem_buf(text.data, (int)text.size);

    if (memory)
        pair = (is_private ? PEM_read_bio_PrivateKey
                           : PEM_read_bio_PUBKEY)(memory, NULL, give_no_passphrase, NULL);
    BIO_free(memory);
    crypto_wipe(text.data, text.size);
    buffer_free(&text);
    if (export_public(pair, key))
        return pair;
    EVP_PKEY_free(pair);
    error_format(error, REASON_BAD_SIGNING_KEY,
                 "%s is not an unencrypted Ed25519 %s key in PEM form", path,
                 is_private ? "private" : "public");
    return NULL;
}

bool signer_load_private(const char *path, struct private_key *key, struct error *error)
{
    EVP_PKEY *pair = read_pem(path, true, &key->public_key, error);
    size_t size = sizeof(key->seed);
    struct stat status;
    bool ok = pair && (EVP_PKEY_get_raw_private_key(pair, key->seed, &size) == 1 ||
                       crypto_failure("read a key", error));

    EVP_PKEY_free(pair);
    if (ok && (stat(path, &status) != 0 || (status.st_mode & S_IRWXO)))
        return error_set(error, REASON_BAD_SIGNING_KEY,
                         "the private key %s is open to everyone; give it mode 600", path);
    return ok;
}

bool signer_load_public(const char *path, struct public_key *key, struct error *error)
{
    EVP_PKEY *pair = read_pem(path, false, key, error);
    bool ok = pair;

    EVP_PKEY_free(pair);
    return ok;
}

bool signer_fingerprint(const struct public_key *key, struct digest *fingerprint,
                        struct error *error)
{
    return digest_compute((struct bytes){key->bytes, sizeof(key->bytes)}, fingerprint, error);
}

bool signer_sign(const struct private_key *key, struct bytes message,
                 uint8_t signature[SIGNATURE_BYTES], struct error *error)
{
    EVP_PKEY *pair =
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->seed, SIGNER_KEY_BYTES);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = SIGNATURE_BYTES;
    bool ok = pair && context && EVP_DigestSignInit(context, NULL, NULL, NULL, pair) == 1 &&
              EVP_DigestSign(context, signature, &size, message.data, message.size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(pair);
    return ok || crypto_failure("sign", error);
}

bool signer_verify(const struct public_key *key, struct bytes message,
                   const uint8_t signature[SIGNATURE_BYTES], struct error *error)
{
    EVP_PKEY *pair =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, SIGNER_KEY_BYTES);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ready = pair && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, pair) == 1;
    bool valid = ready && EVP_DigestVerify(context, signature, SIGNATURE_BYTES, message.data,
                                           message.size) == 1;

    EVP_MD_CTX_free(context);
    EVP_PKEY_free(pair);
    if (!ready)
        return crypto_failure("verify", error);
    return valid || error_set(error, REASON_BAD_SIGNATURE, "its signature does not match");
}
