import { fileURLToPath } from 'node:url';
import { UsageError } from '../base/errors.ts';

/** The chart's values that say what the exporter's and the proxy's pods run. */
export interface ProgramValues {
  bundle?: { enabled?: boolean };
  image?: { repository?: string; tag?: string; digest?: string };
}

const IMAGE_REFERENCE =
  /^(?<repository>(?:[\w.-]+:\d+\/)?[\w./-]+)(?::(?<tag>\w[\w.-]*))?(?:@(?<digest>sha256:[0-9a-f]{64}))?$/;

function imageValues(reference: string): ProgramValues {
  const parts = IMAGE_REFERENCE.exec(reference)?.groups;
  if (!parts) throw new UsageError('--image: must name an image, such as images.example.com/kubedoh-exporter:1.0');
  // An empty tag or digest replaces the one that an earlier image left in the release.
  const { repository, tag = '', digest = '' } = parts;
  return { bundle: { enabled: false }, image: { repository, tag, digest } };
}

/**
 * Gives the folder of this package's chart, and the values that make it run `image`. With no image it runs the bundle,
 * unless `installed`, the values of an existing release, already name an image.
 */
export function chartFor(image?: string, installed: ProgramValues = {}): { chart: string; values: ProgramValues } {
  // The path is relative to dist/, where this code runs.
  const chart = fileURLToPath(new URL('../deploy/chart', import.meta.url));
  if (image !== undefined) return { chart, values: imageValues(image) };
  const hasOwnImage = Boolean(installed.image?.repository || installed.image?.tag || installed.image?.digest);
  return { chart, values: hasOwnImage ? {} : { bundle: { enabled: true } } };
}
