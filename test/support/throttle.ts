/** Stands in for Cloudflare's rate limiting binding, whose local simulation runs on the real clock. */
export function addressThrottle(limit) {
  const counts = new Map();
  return {
    async limit({ key }) {
      counts.set(key, (counts.get(key) ?? 0) + 1);
      return { success: counts.get(key) <= limit };
    },
  };
}

export const from = (address, headers = {}) => ({ headers: { "cf-connecting-ip": address, ...headers } });
