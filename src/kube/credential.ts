/** This is what proves who we are to the API server. */
export interface KubeCredential {
  authorization?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  /** This is a time in milliseconds since the epoch. Without it, the credential lasts until it is refused. */
  expiresAt?: number | undefined;
}

export interface CredentialSource {
  get(signal?: AbortSignal): Promise<KubeCredential>;
  /** Forgets a credential that the API server refused. Only a source that can fetch another has this. */
  forget?(refused: KubeCredential): void;
}

/** Keeps what `obtain` gives until it expires or is refused. Requests that come while it runs share that run. */
export function cachedCredential(obtain: CredentialSource['get']): CredentialSource {
  let current: KubeCredential | undefined;
  let pending: Promise<KubeCredential> | undefined;
  return {
    async get(signal) {
      if (current && Date.now() < (current.expiresAt ?? Infinity)) return current;
      pending ??= obtain(signal).finally(() => {
        pending = undefined;
      });
      current = await pending;
      return current;
    },
    forget(refused) {
      // A slow request may be refused after another has already brought about a renewal.
      if (current === refused) current = undefined;
    },
  };
}

export function basicAuthorization(username: string, password = ''): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}
