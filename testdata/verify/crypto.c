// OpenSSL's hand-written assembly. The work runs once to set the library up, and again in a thread.
#include <pthread.h>
#include <stddef.h>

// Declared here so that the test needs no headers.
void *EVP_MD_fetch(void *, const char *, const char *), *EVP_CIPHER_fetch(void *, const char *, const char *);
void *EVP_CIPHER_CTX_new(void), *BN_new(void), *BN_CTX_new(void), *BN_bin2bn(const void *, int, void *);
void *EC_GROUP_new_by_curve_name(int), *EC_POINT_new(void *);
int EVP_Digest(const void *, size_t, void *, unsigned *, void *, void *);
int EVP_EncryptInit_ex(void *, void *, void *, const void *, const void *);
int EVP_EncryptUpdate(void *, void *, int *, const void *, int);
int BN_mod_exp_mont(void *, void *, void *, void *, void *, void *);
int BN_mod_exp_mont_consttime(void *, void *, void *, void *, void *, void *);
int EC_POINT_mul(void *, void *, void *, void *, void *, void *);

static unsigned char in[2048], out[4096];

static void *work(void *unused)
{
	static const char *digests[] = {"SHA1", "SHA256", "SHA512", "SHA3-256", "MD5"};
	static const char *ciphers[] = {"AES-128-CBC", "AES-256-CTR", "AES-128-GCM", "AES-128-XTS", "ChaCha20-Poly1305", "CAMELLIA-128-CBC"};
	int length, ok = 1;

	for (size_t i = 0; i < sizeof digests / sizeof *digests; i++)
		ok &= EVP_Digest(in, sizeof in, out, NULL, EVP_MD_fetch(NULL, digests[i], NULL), NULL);
	for (size_t i = 0; i < sizeof ciphers / sizeof *ciphers; i++) {
		void *context = EVP_CIPHER_CTX_new();
		ok &= EVP_EncryptInit_ex(context, EVP_CIPHER_fetch(NULL, ciphers[i], NULL), NULL, in, in);
		ok &= EVP_EncryptUpdate(context, out, &length, in, sizeof in);
	}
	void *scratch = BN_CTX_new(), *modulus = BN_bin2bn(in, 128, NULL), *base = BN_bin2bn(in, 127, NULL);
	ok &= BN_mod_exp_mont(BN_new(), base, BN_bin2bn(in, 1, NULL), modulus, scratch, NULL);
	ok &= BN_mod_exp_mont_consttime(BN_new(), base, BN_bin2bn(in, 1, NULL), modulus, scratch, NULL);
	void *p256 = EC_GROUP_new_by_curve_name(415);
	ok &= EC_POINT_mul(p256, EC_POINT_new(p256), BN_bin2bn(in, 31, NULL), NULL, NULL, scratch);
	return ok ? unused : out;
}

int main(void)
{
	pthread_t thread;
	void *failed;

	for (size_t i = 0; i < sizeof in; i++)
		in[i] = i * 38 + 171;
	work(NULL);
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, &failed);
	return failed != NULL;
}
