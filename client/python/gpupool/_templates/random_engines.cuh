// The engines behind the bit generators. Each thread has an engine of its own, which is a function of the generator's
// key, the array's stream and the thread's number. `next` gives 64 uniform bits.

typedef unsigned long long Bits;

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw. The counter is the stream, the thread and the thread's draws so far.
struct Philox4x3210 {
  __device__ Philox4x3210(Bits key, Bits stream, Bits thread) : key(key), stream(stream), position(thread << 24) {}

  __device__ Bits next() {
    has_spare = !has_spare;
    if (!has_spare) return spare;
    unsigned a = position, b = position >> 32, c = stream, d = stream >> 32;
    ++position;
    for (unsigned round = 0; round < 10; ++round) {
      const Bits left = 0xD2511F53ULL * a, right = 0xCD9E8D57ULL * c;
      a = (unsigned)(right >> 32) ^ b ^ ((unsigned)key + round * 0x9E3779B9U);
      b = right;
      c = (unsigned)(left >> 32) ^ d ^ ((unsigned)(key >> 32) + round * 0xBB67AE85U);
      d = left;
    }
    spare = (Bits)d << 32 | c;
    return (Bits)b << 32 | a;
  }

  Bits key, stream, position, spare = 0;
  bool has_spare = false;
};

// Marsaglia's xorshift generator with a Weyl sequence added. Philox fills its state.
struct XORWOW {
  __device__ XORWOW(Bits key, Bits stream, Bits thread) {
    Philox4x3210 seeds(key, stream, thread);
    const Bits first = seeds.next(), second = seeds.next(), third = seeds.next();
    x = first | 1, y = first >> 32, z = second, w = second >> 32, v = third, weyl = third >> 32;
  }

  __device__ unsigned step() {
    const unsigned t = x ^ x >> 2;
    x = y, y = z, z = w, w = v;
    v = v ^ v << 4 ^ t ^ t << 1;
    weyl += 362437;
    return v + weyl;
  }

  __device__ Bits next() {
    const Bits high = step();
    return high << 32 | step();
  }

  unsigned x, y, z, w, v, weyl;
};

// L'Ecuyer's combination of two recurrences of order 3. Philox fills its state.
struct MRG32k3a {
  static const long long kFirstModulus = 4294967087LL, kSecondModulus = 4294944443LL;

  __device__ MRG32k3a(Bits key, Bits stream, Bits thread) {
    Philox4x3210 seeds(key, stream, thread);
    for (int i = 0; i < 3; ++i) {
      first[i] = 1 + seeds.next() % (kFirstModulus - 1);
      second[i] = 1 + seeds.next() % (kSecondModulus - 1);
    }
  }

  // A number below kFirstModulus.
  __device__ long long step() {
    const long long p = (1403580 * first[1] + 810728 * (kFirstModulus - first[0])) % kFirstModulus;
    const long long q = (527612 * second[2] + 1370589 * (kSecondModulus - second[0])) % kSecondModulus;
    first[0] = first[1], first[1] = first[2], first[2] = p;
    second[0] = second[1], second[1] = second[2], second[2] = q;
    return p < q ? p - q + kFirstModulus : p - q;
  }

  // The low 22 bits of a step are uniform if it is below a multiple of 2^22.
  __device__ Bits next() {
    Bits bits = 0;
    for (int parts = 0; parts < 3;) {
      const long long number = step();
      if (number >= kFirstModulus >> 22 << 22) continue;
      bits = bits << 22 | (number & 0x3FFFFF);
      ++parts;
    }
    return bits;
  }

  long long first[3], second[3];
};
