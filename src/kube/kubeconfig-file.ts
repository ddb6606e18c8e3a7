import { dirname, resolve, sep } from 'node:path';
import { type Document, parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { Failure, messageOf, UsageError } from '../base/errors.ts';
import { describeIssues } from '../base/validation.ts';
import { readText } from '../node/files.ts';

/** This is room for about 2,000 clusters with their certificates inline. */
const MAX_KUBECONFIG_BYTES = 16 * 1024 * 1024;

/** kubectl makes no difference between a field that is left out, null or empty. */
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const flag = z.boolean().nullish();

function listOf<Item>(item: z.ZodType<Item>) {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

/** A relative path in a kubeconfig starts from the folder that holds the file. */
function kubeconfigSchema(folder: string) {
  const path = text.transform((value) => value && resolve(folder, value));
  // A bare name is left for the PATH to find.
  const command = z
    .string()
    .min(1)
    .transform((value) => (value.includes('/') || value.includes(sep) ? resolve(folder, value) : value));

  const cluster = z.object({
    server: text,
    'certificate-authority': path,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': flag,
    'tls-server-name': text,
    'proxy-url': text,
    extensions: listOf(z.object({ name: text, extension: z.unknown().optional() })),
  });
  const exec = z.object({
    apiVersion: text,
    command,
    args: listOf(z.string()),
    env: listOf(z.object({ name: z.string().min(1), value: text })),
    installHint: text,
    interactiveMode: text,
    provideClusterInfo: flag,
  });
  const user = z.object({
    token: text,
    tokenFile: path,
    username: text,
    password: text,
    'client-certificate': path,
    'client-certificate-data': text,
    'client-key': path,
    'client-key-data': text,
    as: text,
    'as-uid': text,
    'as-groups': listOf(z.string()),
    'as-user-extra': z.record(z.string(), listOf(z.string())).nullish(),
    exec: exec.nullish(),
    'auth-provider': z.object({ name: z.string(), config: z.record(z.string(), text).nullish() }).nullish(),
  });
  const name = z
    .string()
    .nullish()
    .transform((value) => value ?? '');
  return z.object({
    kind: z.literal('Config').nullish(),
    'current-context': text,
    clusters: listOf(z.object({ name, cluster: cluster.nullish() })),
    users: listOf(z.object({ name, user: user.nullish() })),
    contexts: listOf(z.object({ name, context: z.object({ cluster: text, user: text }).nullish() })),
  });
}

type Contents = z.output<ReturnType<typeof kubeconfigSchema>>;
export type KubeconfigFile = Contents & { path: string };
export type ClusterEntry = NonNullable<Contents['clusters'][number]['cluster']>;
export type UserEntry = Partial<NonNullable<Contents['users'][number]['user']>>;

/** kubectl reads a file's first document as YAML 1.1, and lets a repeated key replace the one before it. */
export async function readKubeconfigDocument(path: string): Promise<Document | undefined> {
  const source = await readText(path, MAX_KUBECONFIG_BYTES);
  const [document] = parseAllDocuments(source, { version: '1.1', uniqueKeys: false, logLevel: 'silent' });
  const [error] = document?.errors ?? [];
  // The parser's own message may quote the file, which holds secrets.
  if (error) throw new Failure(`it is not valid JSON or YAML at line ${error.linePos?.[0].line ?? 1}`);
  return document;
}

function checkNamesDiffer(contents: Contents): void {
  for (const list of ['clusters', 'users', 'contexts'] as const) {
    const seen = new Set<string>();
    for (const { name } of contents[list]) {
      if (seen.has(name)) throw new Failure(`two of its ${list} are named ${name}: remove or rename one`);
      seen.add(name);
    }
  }
}

export async function readKubeconfigFile(path: string): Promise<KubeconfigFile> {
  try {
    const document = await readKubeconfigDocument(path);
    const result = kubeconfigSchema(dirname(path)).safeParse(document?.toJS() ?? {});
    if (!result.success) throw new Failure(describeIssues(result.error));
    checkNamesDiffer(result.data);
    return { ...result.data, path };
  } catch (error) {
    throw new UsageError(`cannot use ${path} as a kubeconfig: ${messageOf(error)}`);
  }
}

/** A kubeconfig gives each certificate or key either inline, in base64, or as the path of a file. */
export async function readPem(data: string | undefined, path: string | undefined): Promise<string | undefined> {
  if (data) return Buffer.from(data, 'base64').toString();
  return path && readText(path);
}
