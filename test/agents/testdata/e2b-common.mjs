// What the scripts for E2B's SDKs share.
import { setTimeout as sleep } from 'node:timers/promises'

export const url = process.env.E2B_API_URL
export const key = process.env.E2B_API_KEY

/** Repeats check until it stops throwing, for up to a minute. */
export async function eventually(check) {
  for (const end = Date.now() + 60_000; ; await sleep(100)) {
    try {
      return await check()
    } catch (error) {
      if (Date.now() > end) throw error
    }
  }
}

/** Runs a command, and returns what it prints. */
export async function sh(sandbox, command) {
  return (await sandbox.commands.run(command)).stdout.trim()
}
