import type { Head } from '../api/push.ts';
import type { ExporterConfig } from '../config/exporter.ts';
import { ENDPOINT_SLICE } from './kinds/endpoint-slice.ts';
import { KINDS, kindsToRead } from './kinds/index.ts';
import { type Kind, kindTag, pluralTitle } from './kinds/kind.ts';
import { SERVICE } from './kinds/service.ts';

// A file does not say which kinds kubectl was asked for, or was allowed to list. So a kind that is wholly missing from
// it may have been deleted, or only left out.

/** Gives the command that prints a whole cluster. kubectl fails on a kind that a cluster lacks, so those are opt-in. */
export function kubectlLine(optionalKinds: Kind[] = []): string {
  const listed = KINDS.filter((kind) => !kind.optional || optionalKinds.includes(kind));
  const resources = listed.map(({ plural, group, optional }) => (optional ? `${plural}.${group}` : plural));
  return `kubectl get ${resources.join(',')} -A -o json`;
}

export interface MissingKinds {
  /** These are the tags of the kinds that the stored revision has and the files lack. The Registry judges the loss. */
  unlisted: string[];
  warnings: string[];
}

/** Compares the kinds in the files with those of the stored head, which a dry run lacks. */
export function missingKinds(inFiles: Set<Kind>, config: ExporterConfig, base: Head | undefined): MissingKinds {
  const stored = kindsToRead(config).filter((kind) => base?.kinds?.includes(kindTag(kind)));
  const lost = stored.filter((kind) => !inFiles.has(kind));
  const how = `To include them, make it with: ${kubectlLine(stored)}`;

  const warnings = new Map<Kind, string>();
  for (const kind of lost) {
    warnings.set(kind, `the input has no ${pluralTitle(kind)}, but the stored revision has some. ${how}`);
  }
  if (inFiles.has(SERVICE) && !inFiles.has(ENDPOINT_SLICE)) {
    warnings.set(ENDPOINT_SLICE, `the input has Services but no EndpointSlices, so no Service has endpoints. ${how}`);
  }
  return { unlisted: lost.map(kindTag), warnings: [...warnings.values()] };
}
